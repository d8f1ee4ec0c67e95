"""Making the daemon's services. This is the only list of them."""

from lored.callers.admissions import Admissions
from lored.callers.call import Daemon
from lored.callers.identity import Callers
from lored.callers.tokens import Tokens
from lored.context.sessions import Sessions
from lored.digests.scheduler import DigestScheduler
from lored.documents.library import Library
from lored.episodes.service import Episodes
from lored.graph.compiler import Compiler
from lored.graph.wiki_service import WikiWriter
from lored.index.index import Index
from lored.index.meaning.service import Meaning
from lored.learning.service import Learner
from lored.projects.maps import ProjectMaps
from lored.providers import Models
from lored.purge.leftovers import Leftovers
from lored.purge.service import Purger
from lored.recall.ledger import Ledger
from lored.repo_files.rule_sources import RuleSources
from lored.repo_files.worktrees import Worktrees
from lored.review.decisions import Decisions
from lored.review.findings import LastFindings
from lored.review.lifetimes import Lifetimes
from lored.runtime.runtime import Runtime
from lored.runtime.scheduler import Scheduler
from lored.serve.browser import Browser
from lored.serve.listener import HttpListener
from lored.staleness.service import StalenessChecks
from lored.store.journal import open_journals
from lored.sync.backup import Backup
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower
from lored.writer.places import Places
from lored.writer.writer import Writer


def make_daemon(runtime: Runtime, scheduler: Scheduler) -> Daemon:
    home, jobs = runtime.home, runtime.jobs

    # These are made first because other services are given them as arguments.
    journals = open_journals(home.stores)
    index = Index(runtime, journals)
    writer = Writer(journals, index, jobs)
    places = Places(index, writer)
    worktrees = Worktrees(runtime, index)
    rule_sources = RuleSources(runtime, index)
    callers = Callers(runtime, index, places, worktrees, rule_sources)
    daemon = Daemon(runtime, scheduler, index, writer, places, callers)
    ledger = Ledger(runtime, index)
    models = Models(home)
    meaning = Meaning(runtime, index)
    archive = Archive(runtime, meaning.passages)
    episodes = Episodes(runtime, places, meaning.passages)
    learner = Learner(runtime, index, writer, places, ledger)
    backup = Backup(runtime, index, writer, journals)
    projects = ProjectMaps(runtime)
    admissions = Admissions(home)

    # A service comes after those whose results it works on, and is closed before them.
    scheduler.add(
        runtime.incidents,
        runtime.wall_clock,
        index,
        writer,
        models,
        archive,
        runtime.workers,
        Purger(runtime, scheduler, index, writer, backup, archive, projects, episodes),
        Follower(runtime, index, writer, places, callers, ledger, archive, learner),
        episodes,
        Library(runtime, index, places),
        worktrees,
        rule_sources,
        ledger,
        backup,
        projects,
        Sessions(runtime, index, ledger, learner, episodes),
        Compiler(index, writer, jobs, models),
        DigestScheduler(runtime, index, writer, places, models, learner),
        Lifetimes(runtime, index, writer, projects),
        Decisions(home),
        LastFindings(),
        learner,
        StalenessChecks(runtime, index),
        meaning,
        WikiWriter(runtime, index),
        Leftovers(runtime),
        Tokens(home),
        admissions,
        jobs,
        runtime.watcher,
        Browser(daemon, admissions),
        HttpListener(daemon),
    )
    return daemon
