"""Every operation. The RPC routes, the MCP tools and the reference in the docs all come from here."""

from lored.callers import token_operations as tokens
from lored.callers.call import AnyOperation, Operation
from lored.context import pins, preview, session_list, why
from lored.digests import moment_operations
from lored.digests import operations as digests
from lored.documents import operations as documents
from lored.episodes import operations as episodes
from lored.evaluation import extraction, learning
from lored.graph import compile_operation, file_operations
from lored.graph import operations as graph
from lored.graph.sources import graph_scopes, graph_sources
from lored.health import doctor, status
from lored.imports import export, import_lines, import_store
from lored.memories import links, promote, reading
from lored.memories import scope_operations as scopes
from lored.operations import control, page, stats, stores, tools, trust
from lored.projects import operations as projects
from lored.purge import operations as purging
from lored.review import done_tasks, groom_operations, inbox_operations, procedures
from lored.rules import operations as rules
from lored.search import listing
from lored.settings import operations as settings
from lored.sync import delete_documents
from lored.sync.status import compare, list_stores
from lored.transcripts import operations as importing

OPERATIONS: dict[str, AnyOperation] = {
    "context": Operation(
        "A briefing for a task or files, or a preview of what a hook would inject.",
        preview.context,
        tool=tools.CONTEXT,
    ),
    "recall": Operation(
        "Search memories, facts, documents, episodes of past work, and what was said in sessions.",
        listing.recall,
        tool=tools.RECALL,
    ),
    "read": Operation(
        "Fetch whole memories and passages.",
        reading.read,
        tool=tools.READ,
    ),
    "remember": Operation(
        "Save a memory. Writing a key again makes a revision, counts a recurrence and keeps the fields not sent.",
        pins.remember_and_check_pins,
        right="write",
        tool=tools.REMEMBER,
    ),
    "revise": Operation(
        "Edit a memory, move it through its life cycle, say how it has served, or decide on a proposal.",
        pins.revise_and_check_pins,
        right="write",
        tool=tools.REVISE,
    ),
    "graph": Operation(
        "Read entities and facts.",
        graph.graph,
        tool=tools.GRAPH,
    ),
    "relate": Operation(
        "Add or correct a fact, or merge two entities. A correction outlives every recompile.",
        graph.relate,
        right="write",
        tool=tools.RELATE,
    ),
    "status": Operation(
        "The daemon's state and problems, and the caller's scopes.",
        status.status,
        right=None,
        needs_index=False,
        tool=tools.STATUS,
    ),
    "list": Operation("List memories.", listing.list_memories),
    "history": Operation("A memory's revisions.", reading.history),
    "tree": Operation("Live memories by scope, and which shadow which.", scopes.tree),
    "why": Operation("What a session was told, why, and what it nearly was.", why.why, right="manage"),
    "sessions": Operation("The sessions that hooks have seen.", session_list.list_sessions, right="manage"),
    "stats": Operation("Counts of memories, what agents keep running into, and what Lore costs.", stats.stats),
    "scopes": Operation("Every scope that holds memories.", scopes.list_scopes),
    "bind": Operation("Make the caller's folder a named project.", scopes.bind, right="manage"),
    "alias": Operation("Read one scope's memories as another's.", scopes.alias, right="manage"),
    "import_memories": Operation(
        "Write many memories. A line that was imported before changes nothing.",
        import_lines.import_memories,
        right="write",
    ),
    "import_store": Operation(
        "Take in another tool's store, or a folder of Markdown. What was imported before changes nothing.",
        import_store.import_store,
        right="manage",
    ),
    "import_conversation": Operation(
        "Keep turns of a conversation as passages. A turn that was imported before changes nothing.",
        importing.import_conversation,
        right="write",
    ),
    "read_commits": Operation(
        "Read the repository's history as episodes, and say how far that has got.", episodes.read_commits
    ),
    "import_history": Operation(
        "Import a host's past sessions for about two seconds. Call it again with `next` until that is null.",
        importing.import_history,
        right="manage",
    ),
    "export": Operation(
        "A page of the memories in every store but `device`, or in that one alone, by id.", export.export
    ),
    "export_rest": Operation("A page of what else those stores hold.", export.export_rest, right="manage"),
    "review": Operation("What waits in the inbox.", inbox_operations.review, right="manage"),
    "decide": Operation("Approve or reject items of the inbox.", inbox_operations.decide, right="manage"),
    "undo": Operation("Take back a decision in the inbox.", inbox_operations.undo, right="manage"),
    "lint": Operation("What is amiss with memories and the graph.", groom_operations.lint),
    "dedupe": Operation("Clusters of near-duplicates.", groom_operations.dedupe),
    "archive_all": Operation("Archive all that pass some filters.", groom_operations.archive_all, right="manage"),
    "suggest_key": Operation("A key under which a text would recur.", groom_operations.suggest_key),
    "reconcile": Operation("The open tasks that a later commit or memory reports done.", done_tasks.reconcile),
    "procedure_candidates": Operation(
        "Closed tasks and recurring lessons about one entity or error.", procedures.procedure_candidates
    ),
    "digest_material": Operation("What happened in a period, to write a digest from.", digests.digest_material),
    "moments": Operation(
        "The next few moments of past sessions to draw lessons from. Each comes again until it is named in `done`.",
        moment_operations.next_moments,
        right="write",
    ),
    "projects": Operation("List, map, show, archive or restore projects.", projects.projects, right="manage"),
    "find_rules": Operation(
        "Add the rules found in this project's files, in documents, or in review comments.",
        rules.find_rules,
        right="manage",
    ),
    "graph_scopes": Operation("Every scope that holds claims or documents.", graph_scopes),
    "graph_sources": Operation("What a fact or an entity rests on, with the passages.", graph_sources),
    "contribution": Operation("What only your own namespace knows.", graph.contribution),
    "watch": Operation("List the folders of documents, or change them.", documents.watch, right="manage"),
    "compile": Operation(
        "Have the named model extract facts from a batch of the passages that wait.",
        compile_operation.compile_,
        right="manage",
    ),
    "eval_extraction": Operation(
        "Score the named model on a small model-labelled corpus. It spends tokens, and keeps nothing.",
        extraction.eval_extraction,
        right="manage",
        needs_index=False,
    ),
    "eval_learning": Operation(
        "Score the fixes and rules that are learned from model-labelled sessions and prompts. It calls no model.",
        learning.eval_learning,
        right="manage",
        needs_index=False,
    ),
    "schema": Operation("Create or upgrade the schema's file.", file_operations.edit_schema, right="manage"),
    "profile": Operation("The user's own page, created if needed.", documents.profile, right="manage"),
    "wiki": Operation("Check and rewrite the derived files.", file_operations.wiki, right="manage"),
    "backup": Operation("Commit, merge and push now.", stores.back_up),
    "delete_documents": Operation(
        "Delete a document or a folder of them, however many, here and on the other devices. Git's history keeps them.",
        delete_documents.delete_documents,
        right="manage",
    ),
    "init_backup": Operation(
        "Test a remote for the personal store, and sync with it from now on.", stores.connect, right="manage"
    ),
    "diff": Operation("Fetch, and name what is ahead and behind.", compare, right="manage"),
    "stores": Operation("How each store stands.", list_stores, right="manage"),
    "add_store": Operation("Join a team store, or change how it is used.", stores.add_store, right="manage"),
    "remove_store": Operation(
        "Leave a team store, and take back what you promoted.", stores.remove_store, right="manage"
    ),
    "unbriefed_pins": Operation("The pins that a session's start does not have, and why.", pins.unbriefed_pins),
    "promote": Operation(
        "Hand memories over to a team store, or publish them in the repository's files.",
        promote.promote,
        right="manage",
    ),
    "purge": Operation(
        "Remove something for good, with all that was derived from it, here and on the remote.",
        purging.purge,
        right="manage",
    ),
    "purge_retired": Operation(
        "Purge your own memories that are archived, or expired. An agent needs the setting `review.agents_purge`.",
        purging.purge_retired,
        right="write",
    ),
    "tokens": Operation("The listener's tokens.", tokens.list_tokens, right="manage"),
    "create_token": Operation("Make a token for the listener.", tokens.create_token, right="manage"),
    "revoke_token": Operation("End a token at once.", tokens.revoke_token, right="manage"),
    "ui": Operation("Serve the page, and let a browser in.", page.open_page, right="manage"),
    "link": Operation("A link to a memory, a scope or a search.", links.link),
    "activity": Operation("What sessions were told, by day.", page.activity, right="manage"),
    "config": Operation(
        "The settings in force, and which layer decided each.", settings.show_config, right=None, needs_index=False
    ),
    "set_config": Operation("Change or remove one setting.", settings.set_config, right="manage", needs_index=False),
    "trust": Operation(
        "Let the repository's config do more than switch things off.",
        trust.set_trust,
        right="manage",
        needs_index=False,
    ),
    "wait": Operation(
        "Answer once everything written so far, by Lore or a host, is indexed.", control.wait, right=None
    ),
    "reindex": Operation(
        "Rebuild the index from the stores. The old one serves meanwhile.",
        control.reindex,
        right=None,
        needs_index=False,
    ),
    "diagnose": Operation(
        "Check what only the daemon can: its environment, config, stores, scopes, jobs and backlog.",
        doctor.diagnose,
        right=None,
        needs_index=False,
    ),
    "hand_over": Operation(
        "Stop, if the daemon that asks is newer. A starting `lored` calls this.",
        control.hand_over,
        right=None,
        needs_index=False,
    ),
    "stop": Operation("Finish the calls in progress and exit.", control.stop, right=None, needs_index=False),
}
