"""`import markdown` on an Obsidian vault and on a project of basic-memory."""

import pytest

from tests.support.peers import memories_of
from tests.support.transcripts import append


def texts(user):
    return {memory["key"]: memory["text"] for memory in memories_of(user)}


@pytest.mark.parametrize("imported", ["", "Work"])
def test_templates_and_empty_notes_are_passed_over_and_properties_are_text(lore, imported):
    vault = lore.folder / "vault"
    append(vault / ".obsidian/templates.json", '{"folder": "Work/Forms"}')
    append(vault / "Work/Forms/Service.md", "---\ntype: service\n---\nDescribe it here.")
    append(vault / "Work/Till.md", '---\nowner: "[[Quay team]]"\nports:\n  - 80\n  - 443\nrepo:\n---\n')
    append(vault / "Work/Untitled.md", "")
    report = lore.json("import", "markdown", vault / imported)
    assert list(texts(lore).values()) == ["Till\n\nowner: [[Quay team]]\nports: 80, 443"]
    assert (report["left_out"], len(report["notes"])) == ([], 2)
    assert lore.json("import", "markdown", vault / imported)["unchanged"] == 1


@pytest.mark.parametrize(
    "settings", ['{"folder": ""}', '{"folder": "/"}', '{"folder": ".."}', '{"folder": 7}', "[", "[]"]
)
def test_settings_that_name_no_template_folder_hide_no_note(lore, settings):
    append(lore.folder / "vault/.obsidian/templates.json", settings)
    append(lore.folder / "vault/a.md", "Text")
    lore.ctl("import", "markdown", "vault")
    assert texts(lore) == {"a": "Text"}


def test_a_note_with_obsidians_comments_reads_as_it_does_when_watched(lore):
    append(lore.folder / "vault/a.md", "The kiln %%ask Ines%% fires <!-- hidden --> with `%%d%%`.")
    lore.ctl("watch", "add", "vault")
    (passage,) = lore.rpc("recall", query="kiln")["hits"]
    lore.ctl("import", "markdown", "vault")
    assert texts(lore) == {"a": lore.read(passage["id"])["text"]}
    assert passage["snippet"] == "The kiln fires with `%%d%%`."


def test_a_note_of_basic_memory_keeps_its_title_tags_date_and_lines(lore):
    body = "## Observations\n- [tech] Prices are whole cents #money\n\n## Relations\n- depends_on [[Ledger]]"
    header = "title: Till\ntype: note\npermalink: main/till\ntags:\n- shop\n- money\ncreated: 2026-03-01T10:00:00+00:00"
    append(lore.folder / "basic-memory/till.md", f"---\n{header}\n---\n{body}\n")
    lore.ctl("import", "markdown", "basic-memory")
    till = lore.read("global::till")
    assert [till[name] for name in ("title", "tags", "created", "text", "details")] == [
        "Till",
        ["money", "shop"],
        "2026-03-01T10:00:00Z",
        body,
        {"extra": {"type": "note", "permalink": "main/till"}},
    ]
