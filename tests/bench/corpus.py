"""Generated lessons and turns. As in a real store, a few words and subjects are common, and most are rare."""

import itertools

_VERBS = """restart rebuild regenerate pin clear rotate migrate reindex drain unmount patch vendor throttle shard
    archive backfill benchmark calibrate compact decommission dedupe export flush freeze mirror partition prefetch
    prune quarantine rebalance recompute reconcile replay resample reseed resync snapshot stagger validate
    warm""".split()
_THINGS = """cache queue worker schema index bundle fixture lockfile certificate migration container proxy scheduler
    webhook snapshot replica sandbox manifest pipeline bucket cursor socket volume daemon linter compiler adapter
    allocator broker catalogue checkpoint codec collector crawler dashboard decoder dispatcher emulator exporter
    firmware gateway heartbeat importer journal keyring ledger mesh notifier orchestrator parser planner poller quota
    registry renderer resolver router sampler sensor shader sidecar simulator solver spooler tokenizer tracer
    transcoder tunnel uploader watchdog""".split()
_FIELDS = """telemetry genomics payroll logistics weather seismic avionics billing radiology irrigation satellite
    warehouse elections insurance turbine subtitle lidar mortgage pharmacy railway fishery museum battery customs
    orchard ferry stadium quarry brewery census glacier auction dialysis textile harbour""".split()
_TOOLS = """pytest npm cargo docker psql terraform gradle webpack redis kafka nginx helm poetry vite ruff ansible bazel
    cassandra clickhouse consul dbt elasticsearch envoy ffmpeg flink grafana jenkins maven mysql pulumi rabbitmq spark
    sqlite swift vault zookeeper""".split()
_ERRORS = """connection refused|permission denied|timed out|out of memory|checksum mismatch|address already in use|
    deadlock detected|unexpected EOF|broken pipe|too many open files|certificate has expired|segmentation fault|
    no space left on device|quorum not reached|invalid magic number|stale file handle|clock skew detected|
    rate limit exceeded|unsupported wire version|lease has been revoked""".split("|")
_HARMS = """drops the last batch|doubles every record|leaks a handle an hour|serves yesterday's values|
    hangs at shutdown|ignores the time zone|rounds towards zero|starves the other tenants|loses its ordering|
    truncates long names|retries for ever|reports success too early|pins a whole core|skips empty rows""".split("|")
_TIMES = """after a failover|on the first of the month|during the nightly import|on a cold start|under heavy load|
    when the clocks change|on arm machines|behind the office proxy|after an upgrade|with more than one region""".split(
    "|"
)
_FRAMES = [
    'When {tool} fails with "{error}" in {path}, {verb} the {thing} of {name} and call {identifier}() again.',
    "The {name} {thing} depends on {other}; {verb} it before touching {path}.",
    "Never {verb} the {field} {thing} by hand: {identifier} in {path} does it for {name} and {other}.",
    "{name} uses {tool} {number}.{digit}. A newer one breaks the {thing} with E{number}{digit}: {error}.",
    "To debug {identifier}, set {variable}=1 and watch the {name} {thing}. {other} logs to {path}.",
    "Decided with the {other} team: {name} owns the {field} {thing}, and {tool} must {verb} it nightly.",
    "The {field} {thing} {harm} {when}. The workaround is to {verb} the {second} of {name} first.",
    "{when}, {name} {harm}; this is known, and {identifier} guards against it.",
    "Keep {variable} below {number} for {field}, or the {second} {harm}.",
    "We tried {tool} for the {field} {thing} and went back, because it {harm} {when}.",
    '"{error}" from {name} usually means that its {thing} is older than the {second}, not that {other} is down.',
    "It takes about {number} seconds to {verb} the {field} {thing}, so give {identifier} a generous limit.",
    "Ask the {field} group before you {verb} anything in {path}: their {second} reads it {when}.",
    "{path} is written by the {name} {thing}. Change the template in {other}, then {verb} with {tool}.",
    "Only the {second} may talk to {name} directly. The {field} {thing} goes through {identifier}.",
    "A {field} {thing} that {harm} is a sign that somebody forgot to {verb} {name} {when}.",
]
_REQUESTS = [
    "Can you find out why the {name} {thing} is slow, and {verb} it if {path} allows?",
    "the {field} {thing} {harm} {when}, have a look",
    "Please add a flag to {identifier} so that we can {verb} the {second} of {name}.",
    "Why does {name} say {error}? It began when we moved the {field} {thing} to {tool}.",
]
_SYLLABLES = "ba cor del fen gar hol jun kel lum mar nor pel quin ros sul tam ven wex yar zed".split()
_NAMES = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)]


def _skewed(chance, choices):
    return choices[int(len(choices) ** chance.random()) * 7_919 % len(choices)].strip()


class _Blanks(dict):
    """Each is drawn when a frame first asks for it."""

    def __init__(self, chance):
        self._chance = chance

    def __missing__(self, blank):
        chance, lists = self._chance, {"verb": _VERBS, "thing": _THINGS, "second": _THINGS, "tool": _TOOLS}
        lists |= {"field": _FIELDS, "error": _ERRORS, "harm": _HARMS, "when": _TIMES}
        if blank in lists:
            self[blank] = chance.choice(lists[blank]).strip()
        elif blank in ("number", "digit"):
            self[blank] = chance.randrange(1, 400) if blank == "number" else chance.randrange(10)
        else:
            name, thing = _skewed(chance, _NAMES), chance.choice(_THINGS)
            self[blank] = {
                "path": f"src/{name}/{thing}.{chance.choice(['py', 'ts', 'rs', 'go'])}",
                "identifier": chance.choice(_VERBS) + name.title(),
                "variable": f"{name}_{thing}".upper(),
            }.get(blank, name)
        return self[blank]


def lesson(chance):
    return " ".join(chance.choice(_FRAMES).format_map(_Blanks(chance)) for _ in range(chance.choice([1, 1, 2, 3])))


def prompt(chance):
    return chance.choice(_REQUESTS).format_map(_Blanks(chance))


def common_prompt(chance):
    """A request whose every word is in thousands of lessons, so that none narrows the search."""
    words = [*chance.sample(_VERBS, 3), *chance.sample(_THINGS, 6), *chance.sample(_FIELDS, 3)]
    return f"Please {' '.join(words)} {chance.choice(_TIMES).strip()}."


def error(chance):
    frames = '  File "/srv/{path}", line {number}, in {identifier}\n    {name}.{verb}({thing})\n'
    trace = "".join(frames.format_map(_Blanks(chance)) for _ in range(6))
    return f"Exit code 1\nTraceback (most recent call last):\n{trace}" + "{tool}: {error}".format_map(_Blanks(chance))
