from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.quick import QuickUser
from tests.support.user import Refusal

TEXTS = {
    "hooks": "The pre-commit hooks need Node 20.",
    "commit": "Commit messages are short, and a commit comes pre tested.",
    "entry": "The entry point is src/app.py, not manage.py.",
    "app": "The mobile app has its own src folder and no py files.",
    "cpp": "The solver is written in C++ and needs cmake.",
    "c": "The driver is plain C.",
    "queue": "Jobs wait in retryQueue for a minute.",
    "retry": "Retry the build when the merge queue is stuck.",
    "rm": "Never run rm -rf on the cache; chain commands with && instead.",
    "chinese": "数据库迁移失败了",
    "logic": 'Filters are joined with AND, and an "open quote is fine.',
    "long": "Filler sentence here. " * 60 + "The zeppelin docks at noon. " + "More filler. " * 60,
}


@pytest.fixture(scope="module", params=["in the overlay", "committed"])
def searched(request, tmp_path_factory):
    user = QuickUser(tmp_path_factory.mktemp("search"), may_use_thread=False)
    try:
        user.start()
        user.remember_all({"key": f"k{number}", "text": text} for number, text in enumerate(TEXTS.values()))
        if request.param == "committed":
            user.rpc("wait")
        yield lambda query, **fields: [
            (list(TEXTS)[int(hit["key"][1:])], hit) for hit in user.rpc("recall", query=query, **fields)["hits"]
        ]
    finally:
        user.close()


def test_the_best_match_comes_first(searched):
    for query, best in {
        "pre-commit": "hooks",
        "src/app.py": "entry",
        "app.py": "entry",
        "C++": "cpp",
        "C": "c",
        "retry_queue": "queue",
        "RetryQueue": "queue",
        "retrying builds": "retry",
        "rm -rf": "rm",
        "&&": "rm",
        "迁移": "chinese",
        '"open': "logic",
        "AND": "logic",
        "cmake on a word that is nowhere, xylophone": "cpp",
    }.items():
        assert searched(query)[0][0] == best, query


def test_nothing_is_nothing_and_no_error(searched):
    assert searched("") == searched("  ") == searched("xylophone") == searched("失迁") == []


@settings(max_examples=60)
@given(st.text() | st.text("\"'*():^~[]{}\\%_-+ ANDORa\0"), st.booleans())
def test_no_query_is_a_syntax_error(searched, query, literal):
    assert {name for name, _ in searched(query, literal=literal)} <= TEXTS.keys()


def test_literal_matches_a_substring_in_any_case_and_nothing_in_it_is_special(searched):
    for query, expected in {
        "TRYqu": ["queue"],
        "rm -rf on": ["rm"],
        "c++": ["cpp"],
        "r_tr": [],
        "%": [],
        "a.*p": [],
    }.items():
        assert [name for name, _ in searched(query, literal=True)] == expected


def test_the_snippet_of_a_long_text_shows_the_match(searched):
    ((_, hit),) = searched("zeppelins")
    assert "zeppelin docks at noon" in hit["snippet"]
    assert len(hit["snippet"]) <= 240


def test_a_long_query_keeps_its_rare_terms(searched):
    assert searched(" ".join(f"unknown{number}" for number in range(5_000)) + " cmake")[0][0] == "cpp"


def test_filters_apply_before_the_limit(lore):
    old = (datetime.now(UTC) - timedelta(days=30)).isoformat()
    lore.remember_all({"text": "cache cache cache", "key": f"noise{number}"} for number in range(300))
    weak = "The cache is mentioned once, in a much longer text than the others. "
    lore.remember_all(
        [
            {"text": weak, "key": "tagged", "tags": ["Perf", "db"]},
            {"text": weak, "key": "note", "kind": "note", "tags": ["db"]},
            {"text": weak, "key": "old", "updated": old},
            {"text": weak, "key": "archived", "status": "archived"},
            {"text": weak, "key": "expired", "expires": old},
            {"text": weak, "key": "elsewhere", "scope": "repo::a/b"},
        ]
    )
    filters = {
        "tagged": {"tags": ["perf", "db"]},
        "note": {"kind": "note"},
        "old": {"until": "7d"},
        "archived": {"archived": True},
        "expired": {"expired": True},
        "elsewhere": {"scope": "repo::a/b"},
    }
    for _ in ("in the overlay", "committed"):
        for key, fields in filters.items():
            assert lore.found("cache", limit=1, **fields) == lore.found("cache", literal=True, **fields) == [key]
            assert [item["key"] for item in lore.rpc("list", **fields)["items"]] == [key]
        lore.rpc("wait")
    assert [lore.rpc("list", **fields)["total"] for fields in ({}, {"since": "today"}, {"all": True})] == [
        303,
        302,
        305,
    ]


def test_the_earlier_scope_shadows_until_it_is_archived(lore, shop):
    lore.rpc("bind", name="retail", cwd=shop)
    order = ["project", "branch", "repo", "global"]
    for scope in order:
        lore.remember(f"The {scope} way to run tests", key="tests", scope=scope, cwd=shop)
    tree = lore.rpc("tree", cwd=shop)["scopes"]
    assert [branch["memories"][0]["shadowed_by"] for branch in tree] == [None] + [tree[0]["memories"][0]["id"]] * 3
    assert len(lore.found("tests", scope="*", cwd=shop)) == 4
    for scope in order:
        (hit,) = lore.rpc("recall", query="global tests", cwd=shop)["hits"]
        assert hit["snippet"] == f"The {scope} way to run tests"
        briefing = lore.rpc("context", cwd=shop)["text"]
        assert (briefing.count("way to run"), "Not shown" in briefing) == (1, False)
        lore.rpc("revise", id="tests", action="archive", cwd=shop)


def test_as_of_gives_a_memory_as_it_stood(lore):
    lore.remember_all(
        {"key": "db", "text": text, "updated": day, "status": status}
        for day, text, status in [
            ("2026-01-10", "The database is MySQL", "active"),
            ("2026-03-10", "The database is Postgres", "active"),
            ("2026-05-10", "The database is Postgres", "archived"),
        ]
    )
    days = ["2026-01-09", "2026-01-10", "2026-04-01", "2026-06-01"]
    stood = [
        [hit["snippet"].split()[-1] for hit in lore.rpc("recall", query="database", as_of=day)["hits"]] for day in days
    ]
    assert stood == [[], ["MySQL"], ["Postgres"], []]


def test_an_address_that_fits_several_memories_lists_them(lore):
    ids = {lore.remember("t", key="k", namespace=namespace)["id"] for namespace in ("me", "work")}
    with pytest.raises(Refusal, match="fits several") as refusal:
        lore.read("global::k")
    assert all(id_ in refusal.value.message for id_ in ids)


def test_of_many_equal_matches_the_newest_come_first_wherever_they_are_kept(lore):
    for numbers in (range(90), range(30)):
        for number in numbers:
            lore.remember(f"deploy needs step{number}", key=f"d{number}")
        for settle in ("status", "wait", "reindex"):
            lore.rpc(settle)
            assert lore.found("deploy") == lore.found("deploy", limit=500)[:10] == [f"d{n}" for n in numbers[:-11:-1]]


def test_a_key_that_looks_like_another_memorys_id_is_not_taken_for_it(lore):
    other = lore.remember("Elsewhere", scope="repo::a/b")["id"]
    lore.remember("Here", key=other[:4])
    with pytest.raises(Refusal, match="fits several"):
        lore.rpc("revise", id=other[:4], action="archive")
