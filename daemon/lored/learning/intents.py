"""What a prompt sets out to do: state a task, go on with earlier work, or ask what there is to do."""

import re

from lored.index.terms import query_terms
from lored.recall.words import EVERYDAY, GRAMMAR, informativeness

# A prompt states a task if it has this many words beside grammar, small talk and chores. "Fix it" has too few.
_LEAST_WORDS = 2
# Only this much of a prompt is looked at, since people say first what they want.
_CHARACTERS = 600
_SLASH_COMMAND = re.compile(r"\A/[\w:-]+(?!\S)")
_SMALL_TALK = frozenset(
    query_terms(
        "hello hi hey good morning afternoon evening bye claude codex yeah yep nope sure great nice cool perfect fine "
        "right lgtm look sound go ahead continue proceed resume carry keep try run work help need want ready today"
    )
)
# A prompt with one of these words is a chore, unless it also has words of its own that are no everyday ones.
_CHORES = frozenset(query_terms("git commit push pull pr merge rebase stash amend squash branch"))
_GOES_ON = re.compile(
    r"(?i)\A\W*(?:(?:ok(?:ay)?|now|please|so|hi|hey|hello|let[’']?s|(?:can|could) (?:you|we))\W+){0,4}"
    r"(?:continue|resume|proceed|carry on|go on|keep going|finish(?: up)?)(?:\W*\Z|\W+(?:with|from|where|work\w*|"
    r"it|that|this|the (?:work|rest|task|job)|what|please)\b)"
    r"|\b(?:(?:we|you|i|it) left off|where (?:were|was) (?:we|i|you)|where did (?:we|i|you) (?:stop|leave|get)"
    r"|what (?:were|was) (?:we|i|you) (?:doing|working)|(?:last|previous|earlier) (?:session|conversation|chat)"
    r"|(?:we|you) (?:just|were just) \w+(?:ed|ing))\b"
)
_ASKS_FOR_WORK = re.compile(
    r"(?i)\bwhat (?:should|shall|can|could|do) (?:i|we) (?:(?:need|have) to )?(?:work on|tackle|pick up|start with"
    r"|do (?:next|today|first)|do(?: now)?(?=\W*\Z))"
    r"|\bwhat(?:[’']?s| is| else is) (?:still )?(?:next|left|remaining|open|due|pending|on (?:my|our|the) \w+)"
    r"(?: to do| today| here| for \w+| this week)?\W*\Z"
    r"|\b(?:(?:open|pending|remaining|outstanding|overdue|my|our) (?:tasks|to-?dos)|(?:anything|is|[’']s) overdue)\b"
    r"|\bwhere (?:do|did) (?:we|things) stand|\bcatch me up\b"
)
# A longer prompt that has such a phrase is about something else, such as a program that lists open tasks.
_LONGEST_QUESTION = 120


def states_task(prompt: str) -> bool:
    """False for a greeting, assent, a bare slash command, or a chore such as "commit and push"."""
    text = _GOES_ON.sub(" ", _SLASH_COMMAND.sub("", prompt[:_CHARACTERS].strip()))
    if asks_for_work(prompt):
        return False
    words = set(query_terms(text)) - GRAMMAR - _SMALL_TALK
    if words & _CHORES:
        words -= _CHORES | EVERYDAY
    return len(words) >= _LEAST_WORDS


def has_own_subject(prompt: str) -> bool:
    """Whether a prompt has distinctive words enough to be understood without the conversation before it."""
    terms = set(query_terms(prompt[:_CHARACTERS])) - _SMALL_TALK - _CHORES
    return sum(informativeness(term) >= 1 for term in terms) >= _LEAST_WORDS


def says_to_go_on(prompt: str) -> bool:
    """Whether a prompt refers to earlier work in so many words, as "pick up where we left off" does."""
    return _GOES_ON.search(prompt[:_CHARACTERS]) is not None


def asks_for_work(prompt: str) -> bool:
    """Whether a prompt is a question such as "what should I work on?"."""
    match = _ASKS_FOR_WORK.search(prompt) if len(prompt) <= _LONGEST_QUESTION else None
    if not match:
        return False
    # "Sort the open tasks by their deadline" has a subject of its own.
    rest = set(query_terms(f"{prompt[: match.start()]} {prompt[match.end() :]}"))
    return rest <= GRAMMAR | _SMALL_TALK | EVERYDAY
