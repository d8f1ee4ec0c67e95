"""Estimating which files a task will need, from the episodes that are like it and from the latest work on its branch.

The weights are those of a logistic regression on real sessions. `docs/performance.md` has the method and the results.
"""

import heapq
import math
import operator
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lored.episodes.episode import Episode
from lored.episodes.index import COMMIT, SESSION, EpisodeRow
from lored.episodes.matching import Match, Query, closest, name_terms
from lored.episodes.visibility import VisibleEpisodes
from lored.index.terms import terms_of

_CLOSEST = 10
# How many of the latest episodes count, and after how many of them one counts half.
_LATEST, _HALF_LIFE = 15, 5
# Only so many files, those with the most evidence from episodes, are judged by their names too.
_CANDIDATES = 60
# Added to the weight of a query, so that matching all of a very short one is no strong match.
_WEIGHT_OF_SILENCE = 8.0
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]{1,100}\.[A-Za-z]\w{0,4}\b")
_TEST_TERMS = {"test", "spec"}
_PROSE = (".md", ".mdx", ".rst", ".txt")


class Features(NamedTuple):
    """What a file's chance is estimated from."""

    constant: float
    # How much of the closest sessions' and commits' likeness belongs to those that changed the file.
    by_sessions: float
    by_commits: float
    # The likeness of the closest episode that changed the file, less if that changed many.
    by_closest: float
    # How lately and how often it was changed: on this feature branch, and by any session.
    on_branch: float
    lately: float
    # The logarithm of the share of all episodes that changed it.
    popularity: float
    # The weight of the task's terms that are in its name, their share of that name, and the weight in its folder's.
    in_name: float
    share_of_name: float
    in_folder: float
    # It is the test of a file that the task names, or the other way round.
    is_companion: float
    is_test_or_prose: float
    # The logarithm of how many files the task names. The more it does, the fewer others it needs.
    named_files: float


_WEIGHTS = Features(
    constant=-2.09,
    by_sessions=0.73,
    by_commits=1.73,
    by_closest=1.63,
    on_branch=1.35,
    lately=0.35,
    popularity=0.33,
    in_name=0.69,
    share_of_name=0.38,
    in_folder=0.42,
    is_companion=1.14,
    is_test_or_prose=-0.62,
    named_files=-0.7,
)


class LikelyFile(NamedTuple):
    path: str
    chance: float


class Precedents(NamedTuple):
    # Best first. A match's score is its share of the query's weight.
    matches: list[Match]
    features: dict[str, Features]

    def likely_files(self, root: str, least_chance: float, most: int) -> list[LikelyFile]:
        """The likeliest files that still exist."""
        sums = {path: sum(map(operator.mul, features, _WEIGHTS)) for path, features in self.features.items()}
        files: list[LikelyFile] = []
        for path in sorted(sums, key=lambda path: (-sums[path], path)):
            chance = 1 / (1 + math.exp(-sums[path]))
            if chance < least_chance or len(files) == most:
                break
            if os.path.isfile(os.path.join(root, path)):
                files.append(LikelyFile(path, chance))
        return files


def precedents_for(
    visible: VisibleEpisodes, query: Query, text: str, feature_branch: str | None, session: str | None
) -> Precedents:
    """Gather the evidence for each file that the text does not name itself. The caller's own `session` gives none."""

    def is_evidence(episode: Episode) -> bool:
        return not episode.unlisted_files and not (session and episode.session == session)

    def closest_of(kind: str) -> list[Match]:
        matches = closest(visible, query, _CLOSEST, kind=kind)
        return [match._replace(score=match.score / whole) for match in matches if is_evidence(match.episode)]

    def votes_by_age(rows: Iterable[EpisodeRow]) -> defaultdict[str, float]:
        latest = (episode for _, episode in visible.read(rows) if is_evidence(episode))
        return _votes((episode, 0.5 ** (age / _HALF_LIFE)) for age, episode in enumerate(latest))

    index = visible.index
    whole = sum(query.weights.values()) + _WEIGHT_OF_SILENCE
    sessions, commits = closest_of(SESSION), closest_of(COMMIT)
    by_sessions, by_commits = _votes_by_likeness(sessions), _votes_by_likeness(commits)
    on_branch = votes_by_age(index.on_branch(visible.numbers(), feature_branch, _LATEST) if feature_branch else ())
    lately = votes_by_age(index.newest_first(visible.numbers(SESSION), _LATEST))
    matches = sorted(sessions + commits, key=lambda match: -match.score)
    by_closest: dict[str, float] = {}
    for match in matches:
        for path in match.episode.files:
            by_closest[path] = max(by_closest.get(path, 0), match.score / math.sqrt(len(match.episode.files)))

    named = set(_FILE_NAME.findall(text))
    named_terms = [terms for name in named if (terms := _subject_terms(name))]
    paths = sorted(path for path in {*by_closest, *on_branch, *lately} if posixpath.basename(path) not in named)
    paths = heapq.nlargest(
        _CANDIDATES, paths, key=lambda path: by_sessions[path] + by_commits[path] + on_branch[path] + lately[path] / 4
    )
    counts = visible.index.file_counts(visible.numbers(), paths)
    size = visible.size()
    weights = query.terms.weights

    def weight_in(terms: Iterable[str]) -> float:
        return math.sqrt(sum(weights.get(term, 0) for term in terms))

    features = {}
    for path in paths:
        name = name_terms(path)
        folder = set(terms_of(posixpath.basename(posixpath.dirname(path))))
        features[path] = Features(
            constant=1,
            by_sessions=math.sqrt(by_sessions[path]),
            by_commits=math.sqrt(by_commits[path]),
            by_closest=by_closest.get(path, 0),
            on_branch=math.sqrt(on_branch[path]),
            lately=math.sqrt(lately[path]),
            popularity=math.log((counts.get(path, 0) + 0.5) / (size + 20)),
            in_name=weight_in(name),
            share_of_name=len(name & weights.keys()) / max(len(name), 1),
            in_folder=weight_in(folder),
            is_companion=bool(named_terms) and _subject_terms(path) in named_terms,
            is_test_or_prose=bool(_TEST_TERMS & (name | folder)) or path.endswith(_PROSE),
            named_files=math.log(1 + len(named)),
        )
    return Precedents(matches, features)


def _votes_by_likeness(matches: list[Match]) -> defaultdict[str, float]:
    # The small addend keeps a few weak matches from having the whole vote.
    total = sum(match.score**2 for match in matches) + 0.05
    return _votes((match.episode, match.score**2 / total) for match in matches)


def _votes(weighted: Iterable[tuple[Episode, float]]) -> defaultdict[str, float]:
    """Give each episode's weight to each of its files, but less of it the more files there are."""
    votes = defaultdict[str, float](float)
    for episode, weight in weighted:
        for path in episode.files:
            votes[path] += weight / (1 + len(episode.files) / 10)
    return votes


def _subject_terms(path: str) -> set[str]:
    """The words of a file's name that its test's name has too."""
    stem = posixpath.splitext(posixpath.basename(path))[0]
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())) - _TEST_TERMS
