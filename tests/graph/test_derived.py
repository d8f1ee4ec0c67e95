"""The derived files are a function of the sources, and a hidden namespace changes no answer."""

import json
import random
import re
import shutil

import pytest
import yaml

from tests.support.graph import derived, page, raw, tell
from tests.support.user import Refusal, until

NAMES = {"service": ["api", "auth", "pay"], "team": ["red", "blue"], "tool": ["redis"]}
EVERY_NAME = [name for names in NAMES.values() for name in names]
DAYS = [None, None, "2020-01-01", "2021-01-01", "2022-01-01"]


def change_something(user, chance, namespace):
    """One step of a random history: a page saved or deleted, or something told. Many are rightly refused."""
    type_ = chance.choice(list(NAMES))
    name, other, day = chance.choice(NAMES[type_]), chance.choice(EVERY_NAME), chance.choice(DAYS)
    relation = chance.choice(["owner", "uses", "depends_on", "owns"])
    if (roll := chance.random()) < 0.45:
        fields = {relation: f'"[[{other}]]{f" since {day}" * bool(day)}"', "tier": chance.choice("12")}
        fields |= {"aliases": chance.choice(EVERY_NAME)} if chance.random() < 0.2 else {}
        text = page(type_, f"See [[{chance.choice(EVERY_NAME)}]].", name=chance.choice([name, name.upper()]), **fields)
        raw(user, f"{namespace}/{chance.choice('abcde')}.md", text if roll > 0.08 else None)
        return
    action = chance.choice(["assert"] * 4 + ["end", "retract", "merge", "unmerge", "flag"])
    fields = (
        {"relation": "tier", "value": chance.choice("123")} if roll > 0.85 else {"relation": relation, "object": other}
    )
    fields |= {"action": action, "since": day, "note": "Why", "confidence": chance.choice([1, 1, 0.6, 0.3])}
    try:
        user.rpc("relate", subject=f"{type_}:{name}", caller=f"host=codex&ns={namespace}", **fields)
    except Refusal as refusal:
        assert refusal.status < 500  # noqa: PT017 - any other refusal is as good as a success


@pytest.mark.parametrize("seed", range(4))
def test_built_step_by_step_or_at_once_in_another_home_the_files_are_the_same(new_user, seed):
    chance, stepwise = random.Random(seed), new_user("stepwise")
    stepwise.start()
    for round_ in range(3):
        for _ in range(20):
            change_something(stepwise, chance, chance.choice(["me", "backend"]))
            files = derived(stepwise)
        at_once = new_user(f"at once {round_}")
        shutil.copytree(stepwise.home / "stores", at_once.home / "stores", copy_function=shutil.copy)
        for segment in at_once.segments():
            lines = segment.read_bytes().splitlines(keepends=True) * 2
            segment.write_bytes(b"".join(chance.sample(lines, len(lines))))
        at_once.start()
        assert derived(at_once) == files
    assert (files["facts.jsonl"].count(b'"edge"') > 1, stepwise.rpc("status")["problems"]) == (True, [])


@pytest.mark.parametrize("seed", range(3))
def test_no_answer_count_or_error_reveals_anything_of_a_hidden_namespace(lore, seed):
    def answers():
        lore.rpc("wait")
        asked = [
            ("graph", {"view": view, "since": "2019-01-01"}) for view in ("at", "changes", "namespaces", "coverage")
        ]
        asked += [("contribution", {}), ("status", {}), ("scopes", {}), ("stats", {}), ("graph_scopes", {})]
        for name in EVERY_NAME:
            asked += [
                ("graph", {"view": view, "entity": name, "depth": 2})
                for view in ("entity", "neighbours", "history", "coverage")
            ]
            asked += [("recall", {"query": f"see {name} tier"}), ("context", {"prompt": f"Who owns {name}?"})]
            asked += [
                ("read", {"ids": [f"svc:{name}"]}),
                ("graph_sources", {"entity": name}),
                ("relate", {"action": "link", "subject": name, "relation": "uses", "object": name}),
            ]
        return [
            lore.post(name, json.dumps(fields), {"Lore-Caller": "host=claude&ns=backend"}) for name, fields in asked
        ]

    chance = random.Random(seed)
    seen = []
    for namespace, steps in (("backend", 12), ("secret", 40)):
        for _ in range(steps):
            change_something(lore, chance, namespace)
            lore.rpc("wait")
        seen.append(answers())
    assert seen[1] == seen[0]
    assert lore.rpc("graph", view="namespaces")["counts"]["namespaces"]["secret"] > 10


def test_a_told_relation_is_hidden_with_either_of_its_ends(lore):
    tell(lore, "tool:vault", namespace="secret")
    tell(lore, "service:api", "uses", "vault", namespace="backend")
    assert b"vault" not in lore.post("graph", '{"entity": "api"}', {"Lore-Caller": "host=claude&ns=backend"})[1]


def test_the_files_follow_unasked_and_only_changed_pages_are_rewritten(lore):
    raw(
        lore,
        "backend/api.md",
        page("service", owner='"[[A team]] since 2024-01-15"', name='"API: *new* [v2]"', note='"a: #b"'),
    )
    raw(lore, "backend/other.md", page("service"))
    memory = lore.remember("Staging listens on 5433")
    wiki = lore.home / "wiki"
    until(lambda: len(list(wiki.glob("*.md"))) == 5)
    edge, *nodes = map(json.loads, derived(lore)["facts.jsonl"].splitlines())
    assert edge | {"id": ""} == {
        "id": "",
        "kind": "edge",
        "type": "owns",
        "from": "team:a-team",
        "to": "svc:api-new-v2",
        "ns": ["backend"],
        "props": {},
        "provenance": None,
        "src": ["backend/api.md:3"],
        "valid_from": "2024-01-15",
        "valid_to": None,
    }
    assert [node["id"] for node in nodes] == ["svc:api-new-v2", "svc:other", "team:a-team"]
    pages = {path.stem: path.read_text() for path in wiki.iterdir()}
    headers = {name: yaml.safe_load(text.split("---\n")[1]) for name, text in pages.items()}
    assert (headers["team-a-team"]["owns"], headers["svc-api-new-v2"]["note"]) == (["[[svc-api-new-v2]]"], "a: #b")
    assert {name for text in pages.values() for name in re.findall(r"\[\[([^]|]+)", text)} == pages.keys() - {"index"}
    assert "2024-01-15 Began" in pages["svc-api-new-v2"]

    (wiki / "mine.md").write_text(pages["svc-other"])
    before = {path.name: path.stat().st_ino for path in wiki.iterdir()}
    tell(lore, "other", "lang", value="Go")
    lore.rpc("revise", id=memory["id"], action="archive")
    lore.ctl("wiki")
    after = {path.name: path.stat().st_ino for path in wiki.iterdir()}
    assert {name for name in after if after[name] != before[name]} == {"svc-other.md", "index.md"}
    assert (len(after), (wiki / "mine.md").read_text()) == (5, pages["svc-other"])
    files = derived(lore)
    shutil.rmtree(lore.home / "graph")
    until(lambda: (lore.home / "graph/facts.jsonl").exists())
    assert derived(lore) == files
