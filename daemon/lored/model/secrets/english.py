"""Common English words, to distinguish "the password is wrong" from "the password is sunflower".

The list matters only for values made of plain words. A word that is not listed gets masked where a password could
stand, which does less harm than storing a password.
"""

import re

_COMMON = frozenset(
    """
    a about above absent after again against all already also always an and another any anything anywhere are arg argon
    args argument as ascii at auth auto available back bad base basic bcrypt be because been before being below between
    binary bitwarden blank both broken buffer but by bytes can cannot case changed char check clear cleartext code
    column command config confirm constant content correct could credential credentials current custom data database
    default deploy different do does done down each easy either else elsewhere empty encrypted enough enter entry env
    environment error even ever every everywhere expire expired expires fail fails failure false field file fine first
    flag flow for form found fresh from garbage get given global go goes gone good hard has hash hashed have he header
    help her here hex hidden his how identical identifier if important in incorrect inherit input insecure inside
    instead into invalid irrelevant is issue it item its json just keep keepass kept key keychain keyring kind known
    lastpass later latest least left length less let like line link list literal live local login long longer lost
    lowercase manager mandatory manual masked match may me mine mismatch missing more most must my name necessary need
    needs never new next no none nonempty not nothing now null numeric obsolete of off ok okay old on once one only
    opaque option optional options or other our out output over param parameter parts pass passphrase passwd password
    passwords per plain plaintext please policy present private problem prompt property provider public put random raw
    read ready request required requires reset response result right rotation safe same scope scrypt secret secrets
    secure see sensitive sent server session set setting settings she short should shown simple so some something
    somewhere source stale standard static stdin still store string strong such support sure taken temporary than that
    the their them then there these they this those through time to token too true two type unicode unique unknown
    unless unsafe unset until up update uppercase use user username users valid value values var varchar variable vault
    verbatim very via visible want was we weak were what whatever when where whether which while who why will with
    within without work works would write written wrong yet you your yours
    """.split()
)
# Participles, adverbs and most adjectives: `hashed`, `missing`, `usually`, `configurable`.
_ENDING = re.compile(r"..(?:[^e]ed|ing|[^fi]ly|[ai]ble|ive|less|tion|sion|ment|ness|ary|ous|ical|specific)$")


def is_listed_word(word: str) -> bool:
    """Whether a word is in the list. `secret` does not count, since people use it as a password.

    This is the test for places where a password is likely. It ignores endings, so `darling` is not taken for a verb.
    """
    return word.lower() in _COMMON and word != "secret"


def is_common_word(word: str) -> bool:
    """Whether a word is listed or has a common ending. With one hyphen, the last part decides; with more, all do."""
    parts = word.lower().split("-")
    if len(parts) > 2:
        return all(part in _COMMON for part in parts)
    return parts[-1] in _COMMON or _ENDING.search(parts[-1]) is not None
