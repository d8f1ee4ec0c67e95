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
        "right lgtm look sound go ahead continue proceed resume carry keep try run work help need want ready today "
        "yesterday pick"
    )
)
# A prompt with one of these words is a chore, unless it also has words of its own that are no everyday ones.
_CHORES = frozenset(query_terms("git commit push pull pr merge rebase stash amend squash branch"))
# These phrases refer to earlier work, whatever else the prompt says.
_LOOKS_BACK = re.compile(
    r"(?i)\b(?:(?:we|you|i|it|session) left off|where (?:were|was) (?:we|i|you)"
    r"|where did (?:we|i|you) (?:stop|leave|get)|what (?:were|was) (?:we|i|you) (?:doing|working)"
    r"|(?:we|you) (?:just|were just) \w+(?:ed|ing))\b"
)
# A noun after these words, as in "the last session cookie", makes them the name of something else.
_EARLIER_SESSION = re.compile(
    r"(?i)\b(?:last|previous|earlier) (?:session|conversation|chat)"
    r"(?=\s*(?:\Z|[.,;:!?])| (?:we|you|i|and|left|did|\w+ed)\b)"
)
# A prompt that starts like this goes on with earlier work, unless it then names a subject that the work did not have.
_CARRIES_ON = re.compile(
    r"(?i)\A\W*(?:(?:ok(?:ay)?|now|please|so|hi|hey|hello|let[’']?s|(?:can|could) (?:you|we))\W+){0,4}"
    r"(?:continue|resume|proceed|carry on|go on|keep \w+ing|finish|pick up|(?:get |go )?back to)\b"
)
# How a launcher addresses the agent, and how it marks the task that follows its preamble.
_ROLE = re.compile(r"\W*You(?: are|[’']re) (?:an?|the|working|running|[A-Z]\w+,) ")
_TASK_LABEL = re.compile(
    r"(?im)(?:^[#* ]*|(?<=\. ))(?:(?:your|the|user|current) )?(?:task|assignment)(?: is)?\**(?::\**|[ ]*$)"
    r"|^[#* ]*user(?:[’']s)? (?:request|prompt|message)\**(?::\**|[ ]*$)|<task>"
)
# The ends of a paragraph, of a line and of a sentence.
_BREAKS = (re.compile(r"\n\s*\n"), re.compile(r"\n"), re.compile(r"(?<=[.!])\s"))
_ASKS_FOR_WORK = re.compile(
    r"(?i)\bwhat (?:should|shall|can|could|do) (?:i|we) (?:(?:need|have) to )?(?:work on|tackle|pick up|start with"
    r"|do (?:next|today|first)|do(?: now)?(?=\W*\Z))"
    r"|\bwhat(?:[’']?s| is| else is) (?:still )?(?:next|left|remaining|open|due|pending|on (?:my|our|the) \w+)"
    r"(?: to do| today| here| for \w+| this week)?\W*\Z"
    r"|\b(?:(?:open|pending|remaining|outstanding|overdue|my|our) (?:tasks|to-?dos)|(?:anything|is|[’']s) overdue)\b"
    r"|\bwhat (?:else |still )?(?:needs|remains|has) (?:doing|to be done)\b"
    r"|\bwhere (?:do|did) (?:we|things) stand|\bcatch me up\b"
)
# A prompt also asks for work if it names the list of tasks, and has only such words beside that name and grammar.
_LIST_OF_TASKS = re.compile(r"(?i)\b(?:tasks|to-?dos|(?:task|to-?do) list|agenda|backlog)\b")
_ABOUT_THE_LIST = frozenset(
    query_terms("list show tell give see open pending remain outstanding overdue due left current blocked next what's")
)
# A longer prompt that has such a phrase is about something else, such as a program that lists open tasks.
_LONGEST_QUESTION = 120


def states_task(prompt: str) -> bool:
    """False for a greeting, assent, a bare slash command, or a chore such as "commit and push"."""
    text = _without_going_on(_SLASH_COMMAND.sub("", prompt[:_CHARACTERS].strip()))
    if asks_for_work(prompt):
        return False
    words = set(query_terms(text)) - GRAMMAR - _SMALL_TALK
    if words & _CHORES:
        words -= _CHORES | EVERYDAY
    return len(words) >= _LEAST_WORDS


def subject_of(prompt: str) -> set[str]:
    """The distinctive words with which a prompt says what it is about."""
    terms = set(query_terms(_without_going_on(prompt[:_CHARACTERS]))) - _SMALL_TALK - _CHORES
    return {term for term in terms if informativeness(term) >= 1}


def has_own_subject(prompt: str) -> bool:
    """Whether a prompt has distinctive words enough to be understood without the conversation before it."""
    return len(subject_of(prompt)) >= _LEAST_WORDS


def looks_back(prompt: str) -> bool:
    """Whether a prompt refers to earlier work in so many words, as "pick up where we left off" does."""
    return names_earlier_session(prompt) or _LOOKS_BACK.search(prompt[:_CHARACTERS]) is not None


def names_earlier_session(prompt: str) -> bool:
    return _EARLIER_SESSION.search(prompt[:_CHARACTERS]) is not None


def says_to_carry_on(prompt: str) -> bool:
    """Whether a prompt starts as "continue", "keep working on refunds" and "finish the footer" do."""
    return _CARRIES_ON.match(prompt[:_CHARACTERS]) is not None


def _without_going_on(text: str) -> str:
    for phrase in (_CARRIES_ON, _EARLIER_SESSION, _LOOKS_BACK):
        text = phrase.sub(" ", text)
    return text


def without_preamble(prompt: str) -> str:
    """Drop what a launcher has put before the task: all up to a label such as "Task:", or else the agent's role."""
    label = _TASK_LABEL.search(prompt)
    # A label within a code block has been pasted.
    if label and prompt.count("```", 0, label.start()) % 2 == 0 and states_task(prompt[label.end() :]):
        return prompt[label.end() :].strip()
    if _ROLE.match(prompt):
        # What follows the role in its paragraph is usually more of the same, so the largest part is dropped.
        for part_end in _BREAKS:
            rest = part_end.split(prompt.strip(), maxsplit=1)[1:]
            if rest and states_task(rest[0]):
                return rest[0]
    return prompt


def asks_for_work(prompt: str) -> bool:
    """Whether a prompt is a question such as "what should I work on?"."""
    if len(prompt) > _LONGEST_QUESTION:
        return False
    if _LIST_OF_TASKS.search(prompt) and set(query_terms(_LIST_OF_TASKS.sub(" ", prompt))) <= GRAMMAR | _ABOUT_THE_LIST:
        return True
    if not (match := _ASKS_FOR_WORK.search(prompt)):
        return False
    # "Sort the open tasks by their deadline" has a subject of its own.
    rest = set(query_terms(f"{prompt[: match.start()]} {prompt[match.end() :]}"))
    return rest <= GRAMMAR | _SMALL_TALK | EVERYDAY
