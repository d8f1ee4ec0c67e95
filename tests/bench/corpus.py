"""Generated lessons, varied enough that word frequencies resemble a real store's: a few common, most rare."""

import itertools

_VERBS = "restart rebuild regenerate pin clear rotate migrate reindex drain unmount patch vendor throttle shard".split()
_THINGS = """cache queue worker schema index bundle fixture lockfile certificate migration container proxy scheduler
    webhook snapshot replica sandbox manifest pipeline bucket cursor socket volume daemon linter compiler""".split()
_TOOLS = "pytest npm cargo docker psql terraform gradle webpack redis kafka nginx helm poetry vite ruff".split()
_ERRORS = [
    "connection refused",
    "permission denied",
    "timed out",
    "out of memory",
    "checksum mismatch",
    "address already in use",
    "deadlock detected",
    "unexpected EOF",
]
_FRAMES = [
    'When {tool} fails with "{error}" in {path}, {verb} the {thing} of {name} and call {identifier}() again.',
    "The {name} {thing} depends on {other}; {verb} it before touching {path}.",
    "Never {verb} the {thing} by hand: {identifier} in {path} does it for {name} and {other}.",
    "{name} uses {tool} {number}.{digit}. A newer one breaks the {thing} with E{number}{digit}: {error}.",
    "To debug {identifier}, set {variable}=1 and watch the {name} {thing}. {other} logs to {path}.",
    "Decided with the {other} team: {name} owns the {thing}, and {tool} must {verb} it nightly.",
]
_SYLLABLES = "ba cor del fen gar hol jun kel lum mar nor pel quin ros sul tam ven wex yar zed".split()
_NAMES = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)]


def _name(chance):
    return _NAMES[int(len(_NAMES) ** chance.random()) * 7_919 % len(_NAMES)]


def _fields(chance):
    thing, verb = chance.choice(_THINGS), chance.choice(_VERBS)
    return {
        "verb": verb,
        "thing": thing,
        "tool": chance.choice(_TOOLS),
        "error": chance.choice(_ERRORS),
        "name": _name(chance),
        "other": _name(chance),
        "path": f"src/{_name(chance)}/{chance.choice(_THINGS)}.{chance.choice(['py', 'ts', 'rs', 'go'])}",
        "identifier": chance.choice(_VERBS) + _name(chance).title(),
        "variable": f"{_name(chance)}_{thing}".upper(),
        "number": chance.randrange(1, 400),
        "digit": chance.randrange(10),
    }


def lesson(chance):
    return " ".join(chance.choice(_FRAMES).format(**_fields(chance)) for _ in range(chance.choice([1, 1, 2, 3])))


def prompt(chance):
    return "Can you find out why the {name} {thing} is slow, and {verb} it if {path} allows?".format(**_fields(chance))


def error(chance):
    frames = '  File "/srv/{path}", line {number}, in {identifier}\n    {name}.{verb}({thing})\n'
    trace = "".join(frames.format(**_fields(chance)) for _ in range(6))
    return f"Exit code 1\nTraceback (most recent call last):\n{trace}" + "{tool}: {error}".format(**_fields(chance))
