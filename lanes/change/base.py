"""Where the current branch forked. In doubt the older commit wins, since work that drops out is approved unseen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanes.change.branches import LOCAL, Branch, Branches, holds_all, pushed_commits, was_created_from
from lanes.change.git import Repo
from lanes.errors import UsageError

MAIN_NAMES = ("main", "master")
OTHER_TRUNK_NAMES = ("develop", "trunk")
TRUNK_NAMES = (*MAIN_NAMES, *OTHER_TRUNK_NAMES)
HOME_REMOTES = ("origin", "upstream")
NAME_A_BASE = "Name a base with --base, or with the `base` setting in AGENT_TURN_BASE or your own config file."


@dataclass(frozen=True)
class Base:
    name: str
    commit: str
    notices: tuple[str, ...] = ()


def find_base(repo: Repo, tips: Sequence[str]) -> Base:
    """`tips` are HEAD and whatever is being merged into it."""
    candidates = Candidates(repo, Branches.read(repo), tips[0])
    base = _nearest(repo, candidates.home_defaults(), tips) or _first_fallback(repo, candidates, tips)
    if base:
        base = _skip_work_of_others(repo, base, candidates.other_defaults() + candidates.guesses(), tips)
    base = _follow_upstream(repo, base, candidates.upstream(), tips)
    if base:
        return base
    if expected := candidates.home_defaults() + candidates.fallbacks():
        raise no_shared_history(repo, expected[0].label)
    if sole := candidates.sole_branch():
        return Base(sole.label, sole.tip, (f"{sole.label} is the only branch, so its commits are not reviewed.",))
    raise UsageError(f"No branch was found that this one forked from, so its commits would be left out. {NAME_A_BASE}")


def base_at(repo: Repo, name: str, tips: Sequence[str]) -> Base | None:
    """The fork from the branch that a setting names, or None if the repository has no such branch or revision."""
    candidates = Candidates(repo, Branches.read(repo), tips[0])
    # The local branch may lag, or hold unpushed commits, so the published one comes first.
    published = candidates.at_home(name)
    if base := _nearest(repo, published, tips):
        return base
    if published:
        raise no_shared_history(repo, published[0].label)
    if not (commit := repo.commit(name)):
        return None
    if fork := repo.ask("merge-base", commit, *tips):
        return Base(name, fork)
    raise no_shared_history(repo, name)


def no_shared_history(repo: Repo, name: str) -> UsageError:
    if (repo.common_dir / "shallow").exists():
        return UsageError(
            f"This shallow clone lacks the merge base with {name}. "
            "Run `git fetch --unshallow` (in GitHub Actions, check out with `fetch-depth: 0`)."
        )
    return UsageError(f"This change shares no history with {name}. {NAME_A_BASE}")


@dataclass(frozen=True)
class Candidates:
    """The branches that the current one may have forked from, grouped by how far they can be trusted."""

    repo: Repo
    branches: Branches
    head: str

    def home_remotes(self) -> list[str]:
        """Where work lands. Any other remote may be a colleague's fork or a place to deploy to."""
        remotes = self.branches.remotes
        return [remote for remote in HOME_REMOTES if remote in remotes] or remotes[:1]

    def at_home(self, name: str) -> list[Branch]:
        if name == "HEAD":  # Each remote has a HEAD too, but that is not what the word means alone.
            return []
        return [branch for remote in self.home_remotes() if (branch := self.branches.get(remote, name))]

    def home_defaults(self) -> list[Branch]:
        return self._first_on_each(self.home_remotes(), ("HEAD", *MAIN_NAMES))

    def other_defaults(self) -> list[Branch]:
        home = self.home_remotes()
        others = [remote for remote in self.branches.remotes if remote not in home]
        return self._first_on_each(others, ("HEAD", *MAIN_NAMES))

    def guesses(self) -> list[Branch]:
        """Remote branches that look like a trunk, by their name or by being alone."""
        found = self._first_on_each(self.branches.remotes, OTHER_TRUNK_NAMES)
        if not self.branches.current:  # A detached HEAD has no name by which to know its own copy.
            return found
        for remote in self.branches.remotes:
            branches = self.branches.on(remote)
            if len(branches) == 1 and branches[0].name not in TRUNK_NAMES and not self._is_own_copy(branches[0]):
                found.append(branches[0])
        return found

    def fallbacks(self) -> list[Branch]:
        """What stands in for a home remote's default branch, the likeliest first."""
        local_main = self.branches.named(LOCAL, MAIN_NAMES)[:1]
        local_trunk = self.branches.named(LOCAL, OTHER_TRUNK_NAMES)[:1]
        if self.branches.current in local_main:  # Only a remote can tell which of main's commits are new.
            return self.other_defaults() + local_main
        return local_main + self.other_defaults() + self.guesses() + local_trunk

    def upstream(self) -> Branch | None:
        current = self.branches.current
        upstream, push_target = self.branches.upstream_and_push_target(self.repo)
        if not current or not upstream:
            return None
        if upstream.remote == LOCAL:
            return upstream
        if upstream == push_target or upstream.name == current.name or self._is_own_copy(upstream):
            return None
        if upstream.remote in self.home_remotes():
            return upstream
        # `git push -u` sets an upstream too, and leaves no trace if it had nothing to send.
        return upstream if was_created_from(self.repo, current, upstream) else None

    def sole_branch(self) -> Branch | None:
        current = self.branches.current
        if any(self.branches.on(remote) for remote in self.branches.remotes):
            return None
        return current if self.branches.on(LOCAL) == [current] else None

    def _first_on_each(self, remotes: list[str], names: tuple[str, ...]) -> list[Branch]:
        found = []
        for remote in remotes:
            for branch in self.branches.named(remote, names):
                if not self._is_own_copy(branch):
                    found.append(branch)
                    break
        return found

    def _is_own_copy(self, branch: Branch) -> bool:
        """Whether a remote branch holds our work because we published it there, and not because it has landed."""
        if branch.name in TRUNK_NAMES and branch.remote in HOME_REMOTES:
            return False
        if branch.name not in TRUNK_NAMES and branch.name in self._own_names():
            return True
        pushed = pushed_commits(self.repo, branch)
        if not pushed:
            return False
        namesake = self.branches.get(LOCAL, branch.name)
        if not namesake or branch.remote not in self.home_remotes():
            return True
        # `git push origin release` publishes another branch's work, but `feature:release` publishes ours.
        return not holds_all(self.repo, namesake, pushed)

    def _own_names(self) -> list[str]:
        if self.branches.current:
            return [self.branches.current.name]
        return [branch.name for branch in self.branches.on(LOCAL) if branch.tip == self.head]


def _first_fallback(repo: Repo, candidates: Candidates, tips: Sequence[str]) -> Base | None:
    for branch in candidates.fallbacks():
        if branch == candidates.branches.current and candidates.home_defaults():
            return None  # The trunk is published but shares no history, so HEAD would hide unpushed commits.
        if base := _fork_from(repo, branch, tips):
            return base
    return None


def _skip_work_of_others(repo: Repo, base: Base, branches: list[Branch], tips: Sequence[str]) -> Base:
    """A branch that we cannot trust may bring the base nearer, but not past a commit of the user's."""
    for branch in branches:
        other = _fork_from(repo, branch, tips)
        if other and _is_nearer(repo, other, base, tips) and not _has_own_commit(repo, base, other):
            base = other
    return base


def _follow_upstream(repo: Repo, base: Base | None, upstream: Branch | None, tips: Sequence[str]) -> Base | None:
    """The user chose the upstream, so it counts. It may hold their own commits, so they are told."""
    stacked = _fork_from(repo, upstream, tips) if upstream else None
    if not base or not stacked:
        return base or stacked
    if not _is_nearer(repo, stacked, base, tips):
        return base
    notice = f"Commits on the upstream {stacked.name} are not reviewed. --base {base.name} includes them."
    return replace(stacked, notices=(notice,))


def _nearest(repo: Repo, branches: list[Branch], tips: Sequence[str]) -> Base | None:
    nearest = None
    for branch in branches:
        base = _fork_from(repo, branch, tips)
        if base and (not nearest or _is_nearer(repo, base, nearest, tips)):
            nearest = base
    return nearest


def _fork_from(repo: Repo, branch: Branch, tips: Sequence[str]) -> Base | None:
    # Given several tips, git answers as if they had been merged already.
    fork = repo.ask("merge-base", branch.tip, *tips)
    return Base(branch.label, fork) if fork else None


def _is_nearer(repo: Repo, one: Base, other: Base, tips: Sequence[str]) -> bool:
    return one.commit != other.commit and _commits_after(repo, one, tips) < _commits_after(repo, other, tips)


def _commits_after(repo: Repo, base: Base, tips: Sequence[str]) -> int:
    return int(repo.text("rev-list", "--count", *tips, f"^{base.commit}", "--"))


def _has_own_commit(repo: Repo, older: Base, newer: Base) -> bool:
    identity = repo.ask("var", "GIT_COMMITTER_IDENT")
    if not identity:  # Without an identity, any commit may be the user's.
        return True
    email = identity.partition("<")[2].partition(">")[0]
    people = repo.text("rev-list", "--format=%ae%n%ce", newer.commit, f"^{older.commit}", "--")
    return email.lower() in people.lower().splitlines()
