"""Finding cases in a repository's history. No model is called."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

from lanes.change.git import Repo
from lanes.errors import UsageError
from lanes.evaluation import blame
from lanes.evaluation.cases import Case
from lanes.evaluation.history import Commit, latest_commits, read_commit, size_of
from lanes.options import StrPath
from lanes.text import mask_secrets, one_line

LARGEST_FIX = 200
"""In changed lines of code. A larger commit does more than fix one defect."""
LARGEST_CHANGE = 2000
"""In changed lines. A larger one would cost several calls."""
NEIGHBOURS_TRIED = 40
LIKE_SIZE = 2
"""A clean change has at least half, and at most twice, the lines of its faulty neighbour."""


def mine(
    cwd: StrPath = ".",
    *,
    limit: int = 30,
    clean: int | None = None,
    fixes: Sequence[str] = (),
    by: Literal["both", "blame"] = "both",
    notify: Callable[[str], None] = lambda notice: None,
) -> list[Case]:
    """Cases for the `fixes`, or else for the latest `limit` usable ones, and by default half as many clean ones.

    `by="blame"` ignores the commits that messages name. `notify` hears of each given fix that yields no case.
    """
    repo = Repo.find(Path(cwd))
    if repo.text("rev-parse", "--is-shallow-repository") == "true":
        raise UsageError("This clone is shallow, so blame would name wrong commits. Run `git fetch --unshallow`.")
    miner = Miner(repo, reads_messages=by != "blame")
    faulty = miner.cases_of(fixes, notify) if fixes else list(islice(miner.latest_cases(), limit))
    if not faulty:
        raise UsageError(
            f"No {'given fix' if fixes else 'fix in this history'} points clearly to the commit that caused its bug. "
            'Name fixes with --fix REV, or write cases yourself: {"commit": "…", "fix": "…"}.'
        )
    wanted = (len(faulty) + 1) // 2 if clean is None else clean
    cases = [*faulty, *islice(miner.clean_cases(faulty), wanted)]
    # The latest first, so that a run which stops early has cases of both kinds.
    return sorted(cases, key=lambda case: case.date or "", reverse=True)


class Miner:
    def __init__(self, repo: Repo, reads_messages: bool):
        self.repo = repo
        self.reads_messages = reads_messages
        self.suspected: set[str] = set()
        """Every commit that a fix has pointed to, clearly or not."""

    @cached_property
    def commits(self) -> list[Commit]:
        return latest_commits(self.repo)

    def latest_cases(self) -> Iterator[Case]:
        taken = set()
        for fix in self.commits:
            if not fix.looks_like_a_fix or not 0 < size_of(self.repo, fix).lines_of_code <= LARGEST_FIX:
                continue
            case = self._case_of(fix)
            if case and case.commit not in taken and self._is_worth_a_review(case.commit):
                taken.add(case.commit)
                yield case

    def cases_of(self, revisions: Sequence[str], notify: Callable[[str], None]) -> list[Case]:
        fixes = {revision: self._given_fix(revision) for revision in revisions}
        cases = {revision: self._case_of(fix) for revision, fix in fixes.items()}
        found = list(dict.fromkeys(filter(None, cases.values())))
        for revision, case in cases.items():
            if found and not case:
                notify(f"The fix {revision} points to no one commit clearly, so it has no case.")
        return found

    def clean_cases(self, faulty: list[Case]) -> Iterator[Case]:
        """For each faulty change, the commit nearest in time that is of like size, and has no known fix."""
        named = {name[:7].lower() for commit in self.commits for name in (*commit.named_causes, *commit.reverted)}
        taken = self.suspected | {case.fix for case in faulty}
        candidates = [commit for commit in self.commits if commit.may_change_behaviour and commit.id[:7] not in named]
        # Every second case comes first, so that half as many clean ones span the same time.
        for case in (*faulty[::2], *faulty[1::2]):
            free = [commit for commit in candidates if commit.id not in taken]
            if twin := self._like(read_commit(self.repo, case.commit), free):
                taken.add(twin.id)
                yield Case(commit=twin.id, source="clean", date=twin.date)

    def _like(self, faulty: Commit, candidates: list[Commit]) -> Commit | None:
        lines = size_of(self.repo, faulty).lines
        nearest = sorted(candidates, key=lambda commit: abs(commit.time - faulty.time))
        for commit in nearest[:NEIGHBOURS_TRIED]:
            size = size_of(self.repo, commit)
            if size.lines_of_code and lines / LIKE_SIZE <= size.lines <= lines * LIKE_SIZE:
                return commit
        return None

    def _given_fix(self, revision: str) -> Commit:
        commit = self.repo.commit(revision)
        if not commit:
            raise UsageError(f"--fix {revision!r} names no commit here. Check the spelling, or `git fetch` it.")
        return read_commit(self.repo, commit)

    def _case_of(self, fix: Commit) -> Case | None:
        if not fix.parents:
            return None
        named = self._named_cause(fix) if self.reads_messages else None
        cause = named or self._blamed_cause(fix)
        if not cause:
            return None
        self.suspected.add(cause)
        return Case(
            commit=cause,
            fix=fix.id,
            source="named" if named else "blamed",
            defect=one_line(mask_secrets(fix.title), 300) or None,
            date=read_commit(self.repo, cause).date,
        )

    def _named_cause(self, fix: Commit) -> str | None:
        """An id that is no ancestor is that of a commit before a rebase, or a number that only looks like one."""
        for commit in filter(None, map(self.repo.commit, fix.named_causes)):
            if self.repo.is_ancestor(commit, of=fix.id):
                return commit
        return None

    def _blamed_cause(self, fix: Commit) -> str | None:
        suspects = blame.suspects(self.repo, fix)
        self.suspected |= {suspect.commit for suspect in suspects}
        return blame.culprit(suspects)

    def _is_worth_a_review(self, name: str) -> bool:
        commit = read_commit(self.repo, name)
        return commit.is_one_change and 0 < size_of(self.repo, commit).lines <= LARGEST_CHANGE
