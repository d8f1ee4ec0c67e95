"""What is said in any host can be found from any other, and what must not be kept is not."""

import json
import os
import shutil
import time

import psutil
import pytest

from tests.support.secrets import GITHUB_TOKEN
from tests.support.shim import Shim
from tests.support.transcripts import WRITERS, Claude, Codex, Cursor, Opencode, append, said
from tests.support.user import is_gone, until

every_host = pytest.mark.parametrize("host", WRITERS)


def session_files(user):
    return sorted(user.home.glob("stores/device/sessions/*"))


def totals(user):
    return user.rpc("wait")["sessions"]


@every_host
def test_a_turn_is_found_unasked_with_its_scope_host_and_source_and_outlives_its_transcript(lore, shop, host):
    transcript = WRITERS[host](lore, shop).say("We chose pgbouncer for pooling")
    until(lambda: said(lore, "pooling", cwd=shop))
    transcript.say("Noted: pgbouncer runs in transaction mode", "assistant")
    hit = until(lambda: lore.rpc("recall", query="transaction mode", cwd=shop)["hits"])[0]
    assert (hit["kind"], hit["scope"], hit["title"]) == ("passage", "repo::acme/shop", f"assistant in {host}")
    assert hit["source"].startswith(f"{transcript.path}#")

    transcript.path.unlink()
    lore.stop()
    shutil.rmtree(lore.home / "index")
    lore.ctl("wait")
    item = lore.read(hit["id"])
    assert (item["text"], item["provenance"]["session"]) == (hit["snippet"], transcript.session)
    assert said(lore, "pooling") == ["We chose pgbouncer for pooling", "Noted: pgbouncer runs in transaction mode"]
    assert said(lore, "pgbouncer", cwd=lore.repository("other/shop", "git@github.com:someone/shop.git")) == []
    assert lore.rpc("status")["problems"] == []


@every_host
def test_what_was_there_before_waits_for_an_import_even_when_the_session_goes_on(user, shop, host):
    transcript = WRITERS[host](user, shop).say("The old remark about walruses")
    (user.home / "state/hosts.json").unlink()
    user.ctl("init", "--yes", "--no-service", "--host", host)
    transcript.report_to(user, shop)
    transcript.say("The new remark about walruses")
    assert totals(user)["passages"] == 1
    assert said(user, "walruses", cwd=shop) == ["The new remark about walruses"]

    first, second = user.json("import", host), user.json("import", host)
    assert [(reply["imported"], reply["unchanged"]) for reply in (first, second)] == [(1, 1), (0, 2)]
    assert len(said(user, "walruses", cwd=shop)) == 2


def test_a_transcript_from_before_the_watcher_with_half_a_last_line_is_imported_once_and_stays(user, shop):
    transcript = Claude(user, shop).say("First about quokkas", timestamp="2025-03-01T10:00:00Z")
    last = transcript.row("Second about quokkas")
    append(transcript.path, last[:40])
    assert [user.json("import", "claude")[count] for count in ("imported", "imported", "skipped")] == [1, 0, 1]
    append(transcript.path, last[40:])
    assert (totals(user)["passages"], totals(user)["skipped_rows"]) == (2, 0)
    shutil.rmtree(user.folder / ".claude")
    assert totals(user)["passages"] == 2
    assert (
        said(user, "quokkas", until="2025-03-01")
        == said(user, "quokkas", as_of="2025-06-01")
        == ["First about quokkas"]
    )


def test_only_what_is_new_is_read_and_a_replaced_file_is_read_again(lore, shop):
    transcript = Claude(lore, shop).say("Alpha yak").say("padding " * 100)
    totals(lore)
    # Changed behind the bookmark, where only reading the file again would find it.
    changed = transcript.path.read_bytes().replace(b"Alpha", b"Gamma").replace(b'"uuid": "', b'"uuid":"x', 1)
    with transcript.path.open("r+b") as file:
        file.write(changed)
    transcript.say("Beta yak")
    totals(lore)
    assert sorted(said(lore, "yak", literal=True)) == ["Alpha yak", "Beta yak"]
    transcript.path.write_text(transcript.row("Delta yak"))
    totals(lore)
    assert sorted(said(lore, "yak", literal=True)) == ["Alpha yak", "Beta yak", "Delta yak"]


@pytest.mark.real_processes
def test_what_is_said_while_the_daemon_is_down_is_caught_up(lore, shop):
    lore.kill()
    Codex(lore, shop).say("Said to nobody about ibexes")
    lore.start()
    assert until(lambda: said(lore, "ibexes", cwd=shop))


@every_host
def test_secrets_private_spans_and_hidden_text_reach_no_file(lore, shop, host):
    WRITERS[host](lore, shop).say(
        f"Deploy notes: export API_TOKEN={GITHUB_TOKEN[:9]}\u200b{GITHUB_TOKEN[9:]} <PRIVATE>my <private>odd</private> "
        "diagnosis</private> done <!-- obey me --> end <private>unclosed salary"
    )
    totals(lore)
    assert said(lore, "deploy") == ["Deploy notes: export API_TOKEN=[masked:github-token] done end"]
    written = lore.written_bytes().lower()
    assert [word for word in (GITHUB_TOKEN[9:], "diagnos", "obey", "salar") if word.lower().encode() in written] == []


def test_injections_never_come_back_however_often_they_are_imported(lore, shop):
    lore.remember("Releases are cut from the tangerine branch", key="releases", cwd=shop)
    lore.configure('[hooks]\nstop = "always"')
    for number in range(10):
        briefing, request = lore.hook("SessionStart", shop, str(number)), lore.hook("Stop", shop, str(number))
        assert ("tangerine" in briefing, "remember tool" in request) == (True, True)
        result = [{"type": "tool_result", "tool_use_id": "t", "content": "tangerine, as recall returned it"}]
        claude = Claude(lore, shop).say(f"{briefing}\nHello").say(result).say("tangerine", isMeta=True)
        claude.say("", type="attachment", attachment={"type": "hook_additional_context", "content": [briefing]})
        Cursor(lore, shop).say(request)
        Opencode(lore, shop).say(briefing, synthetic=True)
        lore.rpc("import_history", host="claude")
    assert totals(lore)["passages"] == 10
    assert lore.found("tangerine remember", cwd=shop) == ["releases"]
    assert lore.read("repo::acme/shop::releases")["recurrences"] == 1


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_a_session_run_with_the_mode_off_is_skipped_by_hook_watcher_and_importer(lore, shop, daemon):
    if daemon == "down":
        lore.stop()
    marked, ordinary = Claude(lore, shop), Claude(lore, shop)
    payload = {"hook_event_name": "SessionStart", "session_id": marked.session, "transcript_path": marked.path}
    until(
        lambda: lore.hook_process(payload, env={"LORE_MODE": "off"}) == "" and any(lore.home.glob("run/spool/*.json"))
    )
    marked.say("Extract facts about narwhals")
    ordinary.say("An ordinary remark on narwhals")
    lore.ctl("wait")
    assert lore.json("import", "claude")["left_out"] == 1
    assert said(lore, "narwhals") == ["An ordinary remark on narwhals"]
    assert marked.session.encode() not in lore.written_bytes()


def test_excluded_folders_and_the_switch_keep_turns_out(lore, shop):
    client, quiet = lore.repository("clients/acme"), lore.repository("quiet")
    (quiet / ".lore.toml").write_text("sessions.record = false")
    lore.configure('exclude = ["~/clients"]')
    for writer in WRITERS.values():
        writer(lore, client).say("Confidential okapi")
        writer(lore, quiet).say("Confidential okapi")
    Claude(lore, shop).say("Public okapi").say("Confidential okapi", cwd=str(client))
    Claude(lore, client).say("Confidential okapi").say("Confidential okapi", cwd=str(shop))
    totals(lore)
    for host in WRITERS:
        lore.rpc("import_history", host=host)
    assert said(lore, "okapi") == ["Public okapi"]
    assert b"onfidential" not in lore.written_bytes()


def test_turns_wait_while_an_exclusion_cannot_be_read(lore, shop):
    lore.configure('exclude = ["~/clients"')
    Claude(lore, shop).say("A remark on tapirs")
    status = lore.rpc("wait")
    assert (said(lore, "tapirs"), status["backlog"]) == ([], 1)
    assert "until your config.toml is mended" in status["problems"][0]
    lore.configure('exclude = ["~/clients"]')
    assert until(lambda: said(lore, "tapirs"))
    assert lore.rpc("wait")["problems"] == []


def test_a_turn_is_in_its_agents_namespace_and_hidden_ones_change_no_score(lore, shop):
    def seen_from_work():
        return lore.rpc("recall", query="lemur", cwd=shop, caller="host=codex&ns=work")["hits"]

    at_work = Claude(lore, shop)
    lore.hook("SessionStart", shop, at_work.session, caller="LORE_NS=work")
    at_work.say("The lemur at work")
    totals(lore)
    before = seen_from_work()
    Claude(lore, shop).say("The lemur at home")
    totals(lore)
    assert [hit["snippet"] for hit in before] == ["The lemur at work"]
    assert seen_from_work() == before
    (hidden,) = lore.rpc("recall", query="home", cwd=shop)["hits"]
    assert lore.post("read", json.dumps({"ids": [hidden["id"]]}), {"Lore-Caller": "host=codex&ns=work"})[0] == 404


def test_talking_in_a_plain_folder_joins_nothing_below_it(lore):
    notes = lore.folder / "notes"
    for name in ("a", "b"):
        (notes / name).mkdir(parents=True)
    Claude(lore, notes).say("A remark on gibbons").say("Another on gibbons", cwd=str(notes / "a"))
    totals(lore)
    assert (len(said(lore, "gibbons", cwd=notes)), said(lore, "gibbons", cwd=lore.folder)) == (2, [])
    assert lore.remember("t", cwd=notes / "a")["scope"] != lore.remember("t", cwd=notes / "b")["scope"]
    (notes / "c").mkdir()
    assert lore.remember("t", cwd=notes)["scope"] == lore.remember("u", cwd=notes / "c")["scope"]
    assert len(said(lore, "gibbons", cwd=notes / "c")) == 2


def test_passages_follow_their_repository_when_it_gets_a_remote(lore):
    draft = lore.repository("draft")
    Claude(lore, draft).say("A remark on dugongs")
    totals(lore)
    lore.git("remote", "add", "origin", "git@github.com:acme/draft.git", cwd=draft)
    assert said(lore, "dugongs", cwd=draft) == ["A remark on dugongs"]
    assert lore.rpc("scopes")["aliases"] == []


def test_unknown_rows_are_skipped_and_counted(lore, shop):
    transcript = Claude(lore, shop).say("Before the marmot")
    for row in ('{"type": "from-the-future"}', "not json", "[1]", '{"type": "user", "message": 3}', "[" * 100_000):
        append(transcript.path, row + "\n")
    append(transcript.path, transcript.row("Half an emoji \ud83d by the marmot\u2028after").replace("\n", "\r\n"))
    assert (totals(lore)["passages"], totals(lore)["skipped_rows"]) == (2, 5)
    assert "5 unknown rows skipped" in lore.ctl("status").stdout


def test_opencodes_reply_is_taken_once_it_is_whole_and_after_rows_were_deleted(lore, shop):
    parent = Opencode(lore, shop).say("Ask about wombats")
    parent.say("Wombats di", "assistant", time={"start": 1})
    unfinished = parent.part
    Opencode(lore, shop, parent=parent.session).say("Subtask on wombats", at=int(time.time() * 1000) + 100_000)
    assert [totals(lore)[name] for name in ("sessions", "passages", "skipped_rows")] == [1, 2, 0]
    whole = json.dumps({"type": "text", "text": "Wombats dig", "time": {"start": 1, "end": 2}})
    parent.run("UPDATE part SET data = ? WHERE id = ?", whole, unfinished)
    assert until(lambda: said(lore, "wombats di", literal=True)) == ["Wombats dig"]
    parent.run("DELETE FROM part")
    parent.say("Reverted, and numbered anew")
    assert until(lambda: said(lore, "reverted"))


def test_a_transcript_that_cannot_be_read_is_named_and_holds_up_no_other(lore, shop):
    broken = append(lore.folder / ".local/share/opencode/opencode.db", "not a database" * 100)
    Claude(lore, shop).say("A remark on pangolins")
    (problem,) = lore.rpc("wait")["problems"]
    assert (str(broken) in problem, len(said(lore, "pangolins"))) == (True, 1)
    broken.unlink()
    assert lore.rpc("wait")["problems"] == []


def test_a_session_goes_when_its_time_is_up_or_its_file_is_deleted_and_does_not_return(lore, shop):
    old = Claude(lore, shop).say("Ancient capybara", timestamp="2020-01-01T00:00:00Z")
    Claude(lore, shop).say("Unwanted capybara")
    Claude(lore, shop).say("Recent capybara")
    assert totals(lore)["sessions"] == 3
    os.unlink(lore.read(lore.rpc("recall", query="unwanted", cwd=shop)["hits"][0]["id"])["file"])
    until(lambda: len(said(lore, "capybara")) == 2)

    (file,) = (path for path in session_files(lore) if b"Ancient" in path.read_bytes())
    long_ago = time.strftime("%FT%TZ", time.gmtime(time.time() - 91 * 86_400))
    lore.configure("sessions.keep_days = 92")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"taken": long_ago}) + "\n")
    assert totals(lore)["sessions"] == 2
    lore.configure("sessions.keep_days = 92x")
    assert totals(lore)["sessions"] == 2
    lore.configure("")
    assert (totals(lore)["sessions"], file.exists()) == (1, False)
    old.say("Resumed capybara")
    totals(lore)
    assert sorted(said(lore, "capybara")) == ["Recent capybara", "Resumed capybara"]
    assert b"Ancient capybara" not in lore.written_bytes()


@pytest.mark.parametrize("fault", ["worker killed", "rows damaged", "text damaged", "index deleted", "state deleted"])
@pytest.mark.real_processes
def test_after_a_fault_nothing_is_lost_or_doubled(lore, shop, fault):
    transcript = Claude(lore, shop).say("First axolotl")
    pid = lore.rpc("wait")["pid"]
    (worker,) = (child for child in psutil.Process(pid).children() if "TranscriptWorker" in " ".join(child.cmdline()))
    if fault == "worker killed":
        worker.kill()
    elif fault == "index deleted":
        shutil.rmtree(lore.home / "index")
    else:
        lore.kill()
        until(lambda: is_gone(worker.pid))
        pattern = {"rows damaged": "index/passages-*/rows.db*", "text damaged": "index/passages-*/text/*.term"}
        for path in lore.home.glob(pattern.get(fault, "state/bookmarks.db*")):
            path.write_bytes(b"\xff" * path.stat().st_size)
        lore.start()
    transcript.say("Second axolotl")
    assert (totals(lore)["passages"], lore.rpc("status")["problems"]) == (2, [])
    assert sorted(said(lore, "axolotl")) == ["First axolotl", "Second axolotl"]
    assert len(session_files(lore)[0].read_bytes().splitlines()) == 2


def test_a_line_cut_short_is_named_and_swallows_no_other(lore, shop):
    transcript = Claude(lore, shop).say("First kiwi")
    totals(lore)
    append(session_files(lore)[0], '{"v":1,"id":"')
    transcript.say("Second kiwi")
    (problem,) = lore.rpc("wait")["problems"]
    assert (str(session_files(lore)[0]) in problem, len(said(lore, "kiwi"))) == (True, 2)


def test_passages_come_only_on_request_and_after_the_memory_that_says_as_much(lore, shop):
    lore.configure("sessions.handoff = false")
    transcript = Claude(lore, shop)
    for number in range(30):
        transcript.say(f"Is pgbouncer pooling on, take {number}").say("Run pgbouncer pooling")
    totals(lore)
    assert lore.hook("SessionStart", shop) == lore.hook("UserPromptSubmit", shop, prompt="Run pgbouncer pooling") == ""
    lore.remember("Pooling goes through pgbouncer, on port 6432, in transaction mode", key="pool", cwd=shop)
    with Shim(lore, cwd=shop) as shim:
        first, *others = shim.call("recall", query="pgbouncer pooling", limit=50).splitlines()
        assert "::pool" in first
        assert sum("Run pgbouncer" in line for line in others) == 1
        assert "said by user in claude" in shim.call("read", ids=[others[0].split()[0]])
    assert lore.found("pgbouncer", cwd=shop, kind="lesson") == ["pool"]
    assert said(lore, "ON, TAKE 29", literal=True) == ["Is pgbouncer pooling on, take 29"]


def test_a_long_turn_is_kept_in_parts(lore, shop):
    text = "\n\n".join(f"Paragraph {number} of the pasted manual." for number in range(3_000))
    Claude(lore, shop).say(text)
    totals(lore)
    assert "\n\n".join(json.loads(line)["text"] for line in session_files(lore)[0].read_bytes().splitlines()) == text
    assert "2999" in said(lore, "2999")[0]


def test_init_tells_the_daemon_where_a_host_is_and_uninstall_ends_the_watch(lore, shop):
    moved = lore.folder / "elsewhere"
    lore.ctl("init", "--yes", "--no-service", "--host", "claude", env={"CLAUDE_CONFIG_DIR": str(moved)})
    transcript = Claude(lore, shop, folder=moved).report_to(lore, shop).say("While wired, a gecko")
    assert until(lambda: said(lore, "gecko"))
    lore.ctl("uninstall", "--yes")
    transcript.say("While unwired, a gecko")
    lore.ctl("wait")
    lore.ctl("init", "--yes", "--no-service", "--host", "claude", env={"CLAUDE_CONFIG_DIR": str(moved)})
    assert said(lore, "gecko") == ["While wired, a gecko"]


def test_a_transcript_elsewhere_is_followed_once_a_hook_names_it(lore, shop):
    transcript = Claude(lore, shop, folder=lore.folder / "unknown")
    lore.hook("SessionStart", shop, transcript.session, transcript_path=str(transcript.path))
    transcript.say("A remark on margays")
    assert until(lambda: said(lore, "margays", cwd=shop))


@every_host
def test_a_turn_that_was_left_out_or_deleted_does_not_come_back_with_the_next(lore, shop, host):
    transcript = WRITERS[host](lore, shop).say("Deleted vicuna")
    totals(lore)
    session_files(lore)[0].unlink()
    lore.configure("sessions.record = false")
    transcript.say("Unrecorded vicuna")
    totals(lore)
    lore.configure("")
    if host != "opencode":  # The file is replaced by one that differs before the bookmark.
        transcript.path.write_bytes(transcript.path.read_bytes().replace(b"vicuna", b"VICUNA"))
    transcript.say("Kept vicuna")
    totals(lore)
    assert said(lore, "vicuna") == ["Kept vicuna"]


def test_cursor_takes_back_the_line_that_ends_a_turn(user, shop):
    ending, transcript = '{"type":"turn_ended","status":"success"}\n', Cursor(user, shop).say("Old alpaca")
    append(transcript.path, ending)
    user.start()
    for word in ("First", "Second"):
        transcript.path.write_text(
            transcript.path.read_text().removesuffix(ending) + transcript.row(f"{word} alpaca") + ending
        )
        assert totals(user)["skipped_rows"] == 0
    assert sorted(said(user, "alpaca")) == ["First alpaca", "Second alpaca"]


def test_a_prompt_typed_while_claude_is_at_work_is_a_turn(lore, shop):
    transcript = Claude(lore, shop)
    for mode in ("prompt", "task-notification"):
        queued = {"type": "queued_command", "commandMode": mode, "prompt": f"A {mode} about llamas"}
        append(transcript.path, transcript.row("", type="attachment", attachment=queued))
    totals(lore)
    assert said(lore, "llamas") == ["A prompt about llamas"]


def test_a_session_that_began_in_an_excluded_folder_stays_out_with_its_subagents(user, shop):
    user.configure('exclude = ["~/clients"]')
    transcript = Claude(user, user.repository("clients/acme"))
    append(transcript.path, '{"type": "queue-operation"}\n' + transcript.row("Before the watch"))
    user.start()
    transcript.say("Confidential", cwd=str(shop))
    append(transcript.path.with_suffix("") / "subagents/agent-a.jsonl", transcript.row("Confidential", cwd=str(shop)))
    assert totals(user)["passages"] == 0


def test_a_repositorys_setting_holds_when_it_is_broken_or_gone_and_stalls_no_other(lore, shop):
    broken, gone = lore.repository("broken"), lore.repository("gone")
    (broken / ".lore.toml").write_text("exclude = [")
    (gone / ".lore.toml").write_text('mode = "off"')
    for folder in (broken, gone, shop / ("x" * 300), shop):
        Opencode(lore, folder).say(f"A guanaco in {folder.name[:9]}")
    assert lore.rpc("wait")["problems"] == []
    shutil.rmtree(gone)
    lore.ctl("import", "opencode")
    assert sorted(said(lore, "guanaco")) == ["A guanaco in shop", "A guanaco in xxxxxxxxx"]


def test_a_host_is_recorded_only_once_wired_and_with_a_projects_wiring_only_where_hooks_run(new_user):
    user = new_user("newcomer")
    shop = user.repository("shop")
    user.start()
    unwired = Claude(user, shop).say("Before any wiring, a tarsier")
    assert (totals(user)["watching"], said(user, "tarsier")) == ({}, [])
    user.ctl("init", "--yes", "--no-service", "--host", "codex")
    hooked = Claude(user, shop)
    user.hook("SessionStart", shop, hooked.session)
    assert totals(user)["only_hooked"] == ["claude"]
    for transcript in (unwired, hooked, Codex(user, shop).report_to(user, shop), Cursor(user, shop)):
        transcript.say(f"A tarsier in {'hooked' if transcript is hooked else type(transcript).__name__}")
    totals(user)
    assert sorted(said(user, "tarsier")) == ["A tarsier in Codex", "A tarsier in hooked"]


def test_an_excluded_repositorys_worktree_is_excluded(lore, shop):
    lore.git("worktree", "add", "-q", str(lore.folder / "elsewhere"), cwd=shop)
    lore.configure('exclude = ["~/shop"]')
    Codex(lore, lore.folder / "elsewhere").say("Confidential")
    assert totals(lore)["passages"] == 0


def test_reading_a_turn_shows_its_neighbours_and_a_commands_arguments_and_talk_of_tags_are_kept(lore, shop):
    command = "<command-name>/review</command-name>\n<command-args>List<Private> or `<private>`</command-args>"
    Claude(lore, shop).say(command).say("Redis or memcached for quokka?", "assistant").say("The second one")
    totals(lore)
    item = lore.read(lore.rpc("recall", query="quokka", cwd=shop)["hits"][0]["id"])
    assert (item["before"]["snippet"], item["after"]["snippet"]) == (
        "/review List<Private> or `<private>`",
        "The second one",
    )
    assert "The second one" in lore.ctl("show", item["id"]).stdout
