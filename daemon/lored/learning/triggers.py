"""The moments at which an agent may have learned something. Lore only notices them, and the agent judges."""

import re
from typing import Literal, NamedTuple

from lored.learning.prompts import FOR_NOW, is_question, own_sentences, without_filler, without_quotations

_LEAST_WORDS = 4
# A request to keep something for later. The files in which users keep their agents' rules count in any language.
_ASKS_TO_REMEMBER = re.compile(
    r"(?i)(?:^\W*|[,:;] |\b(?:also|and|just|ok|please|should|(?<!do )you) )remember\b"
    r"(?![ -](?:me|when|what|which|where|how|if)\b)"
    r"|\b(?:keep in mind|make a note|note (?:this|that) (?:down|also|too))\b"
    r"|\b(?:for (?:all )?(?:future|later) (?:reference|sessions|work))\b"
    r"|\b(?:as a (?:general )?rule|rule of thumb|(?:our|team|house) (?:convention|policy|rule))\b"
    r"|\b(?:from now on|going forward|next time)\b"
    r"|\b(?:add|put|save|store|write) (?:this|that|it)\b[^.?!]{0,40}\bmemor(?:y|ies)\W*$"
    r"|\b(?:this|that|it|rules?|guidance|note|hint|instructions?|said)\b[^.?!]{0,40}\b(?:claude|agents|gemini)\.md"
    r"|\b(?:claude|agents|gemini)\.md (?:but|so that|to (?:make|say|mention)|contains?)\b"
    r"|\b(?:merke? dir|ab (?:jetzt|sofort)|in zukunft|recuerda|de ahora en adelante|a partir de (?:ahora|agora)"
    r"|souviens-toi|rappelle-toi|retiens|désormais|dorénavant|lembre-se|lembra|ricorda(?:ti)?|d'ora in (?:poi|avanti)"
    r"|onthoud|voortaan|zapamiętaj|запомни(?:те)?|впредь|запам'ятай)\b"
    r"|记住|記住|请记得|以后(?:都|请|不要|别)|覚えて|今後は|기억해|앞으로는"
)
_CORRECTS = re.compile(
    r"(?i)^(?:no+|nope|nah|nein|non|não|nee|нет|wrong)\s*[,.!:—–](?: ++\S++){3}"
    r"|^no (?:don'?t|do not|use|we|you|remove|revert)\b"
    r"|\b(?:is|[’']s) (?:wrong|incorrect|not (?:correct|true))\b|^not true\b|\byou need to know|\bwe only (?:do|use)\b"
    r"|^(?:that|this)(?: is|[’']s) not (?:right|how|what)|\byou misunderstood|\bnot what i\b"
    r"|^(?:don[’']?t|do not|never(?! mind)|always|stop \w+ing)\b(?! (?:forget|worry)|(?: \w+)? (?:fix|change) )"
    r"|\b(?:you (?:should(?: not|n[’']?t| never| always)|must(?: not| never| always))|i (?:already )?told you)\b"
    r"|\bi(?:[’']d| would)? (?:really |much )?(?:prefer|don[’']?t (?:like|want you))\b"
    r"|^we (?:always|never|only|don[’']?t|do not|should(?: be)?) (?:use|using)\b"
    r"|, (?:so )?(?:never|always) [a-z]+(?<![^s]s)(?<!ed) "
    r"|\bin this (?:repo|project|code ?base)\b.*\b(?:use|we|never|always)\b"
    r"|^(?:we )?use \S+.* (?:instead\b|not \S)"
    r"|^(?:不对|不對|不要|别|错了|違う|違います|ちがう|아니)|\b(?:niemals|nunca|jamais|никогда)\b"
)
# A "no" may only decline an offer.
_WAVES_OFF = re.compile(r"(?i)\b(?:(?:is|[’']s) (?:fine|ok(?:ay)?|good)|ignore (?:this|that|it)|thanks?)\b")
# A question can be a reproach.
_REPROACHES = re.compile(r"(?i)\b(?:why (?:exactly )?didn[’']?t you|how many times|didn[’']?t i (?:tell|say))\b")


class Trigger(NamedTuple):
    kind: Literal["remember", "correction"]
    sentence: str


def trigger_in(prompt: str, *, is_first: bool) -> Trigger | None:
    """Find the sentence, if any, in which a user asks an agent to remember something, or corrects it."""
    sentences = own_sentences(prompt)
    for sentence in sentences:
        # A question asks for something only if it turns to somebody, as "Could you…?" does.
        asks = not (is_question(sentence) and sentence.isascii()) or re.search(r"(?i)\b(?:you|we)\b|\.md", sentence)
        if asks and _ASKS_TO_REMEMBER.search(without_quotations(sentence)):
            return Trigger("remember", sentence)
    # There is nothing to correct before the agent has answered, and a bare "no" teaches nothing.
    if is_first or (prompt.isascii() and len(prompt.split()) < _LEAST_WORDS):
        return None
    # A "No." belongs to the sentence after it.
    if len(sentences) > 1 and len(sentences[0].split()) == 1:
        sentences = [f"{sentences[0]} {sentences[1]}", *sentences[1:]]
    for sentence in sentences:
        said = without_filler(without_quotations(sentence))
        is_correction = _REPROACHES.search(said) if is_question(said) else _CORRECTS.search(said)
        if is_correction and not (FOR_NOW.search(said) or _WAVES_OFF.search(said)):
            return Trigger("correction", sentence)
    return None
