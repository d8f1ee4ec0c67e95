"""Telling apart two repositories that have one scope, such as `acme/app` on GitHub and on a company's own server."""

from msgspec import Struct

# CodeCommit's addresses leave out the account, so everybody's `api` has the same host and path.
CODECOMMIT = "codecommit"


class Lineage(Struct, frozen=True, omit_defaults=True):
    """What a repository is known by, apart from its name."""

    # The host name of the repository's remote.
    host: str
    # The first digits of the first commit's id. A shallow clone and an empty repository have none.
    root: str | None = None

    def matches(self, other: "Lineage") -> bool:
        """Whether two repositories with one scope are one project: by a common history, or by a common host."""
        if self.root and self.root == other.root:
            return True
        if self.root and other.root and self.host.startswith(CODECOMMIT):
            return False
        return self.host == other.host


# A lineage that matches no repository. A reader that has it sees only the scope's memories that record no lineage.
ONLY_UNRECORDED = Lineage("")


class WrittenIn(Struct, frozen=True, omit_defaults=True):
    """The repository that a memory, a fact or a passage was written in."""

    scope: str
    lineage: Lineage | None = None
    # The writer's folder, if no lineage was recorded. This device may know which repository was in that folder.
    folder: str | None = None
