"""The repository that a case comes from, and what of its past today's rules keep from the models."""

import posixpath
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lanes import agents, files
from lanes.change import freeze
from lanes.change.diff import changed_files
from lanes.change.filters import Filters, is_credential
from lanes.change.git import Repo, name_of, outside_git, run_git
from lanes.change.target import Target, one_commit, range_target
from lanes.config.policy import Policy
from lanes.config.setup import Setup
from lanes.errors import UsageError
from lanes.evaluation.cases import Case, is_address
from lanes.patterns import literal
from lanes.records.reports import Reports
from lanes.runner.plan import Subject

Group = tuple[str, ...]
"""Patterns of withheld files. Each list stays apart, so that a `!` in one takes back nothing of another."""


class Origin:
    def __init__(self, repo: Repo, folder: Path, setups: Sequence[Setup], is_our_clone: bool = False):
        """What any of the `setups` excludes is withheld from all. `folder` is the evaluation's."""
        self.repo = repo.writing_to(folder / "objects" / files.digest(name_of(bytes(repo.git_dir))))
        self.setups = setups
        self.is_our_clone = is_our_clone

    @classmethod
    def elsewhere(cls, name: str, folder: Path, setups: Sequence[Setup]) -> "Origin":
        if not is_address(name):
            return cls(Repo.find(Path(name)), folder, setups)
        clone = folder / "repositories" / files.digest(name)
        if not clone.exists():
            _clone(name, clone)
        return cls(Repo.find(clone), folder, setups, is_our_clone=True)

    def pinned(self, case: Case) -> Case:
        """With full ids in place of its revisions."""
        revisions = {"commit": case.commit, "fix": case.fix, "base": case.base}
        pinned = case.model_copy(update={key: self._commit(name) for key, name in revisions.items() if name})
        if pinned.fix and self.repo.is_ancestor(pinned.fix, of=pinned.commit):
            raise UsageError("its `fix` is not later than its `commit`. Swap them, or correct one.")
        return pinned

    def change(self, commit: str, base: str | None = None) -> Subject:
        target = range_target(self.repo, f"{base}..{commit}") if base else one_commit(self.repo, commit)
        # With the id for its name, no branch of today lends the change a name that gives the defect away.
        target = replace(target, revision=commit)
        return Subject.of(self.repo, target, self._filters(target), freeze.freeze_commit(self.repo, commit))

    def _commit(self, revision: str) -> str:
        if self.is_our_clone and not self.repo.commit(revision):  # A pull request's commits are on no branch.
            run_git(self.repo.root, "fetch", "--quiet", "--", "origin", revision, env=outside_git(), check=False)
        if commit := self.repo.commit(revision):
            return commit
        raise UsageError(f"{revision!r} names no commit there. Check the spelling, `git fetch` it, or drop the case.")

    def _filters(self, target: Target) -> Filters:
        """Today's, and those of the change's own time: a rule may have gone with the files that it protected."""
        today = self._todays_filters
        trees = (target.base, target.commit or target.base)
        then = [group for tree in trees for group in self._rules_at(tree)]
        private_since = sorted({path for tree in trees for path in self._private_since(tree)})
        groups = dict.fromkeys([*today.denied, *then, tuple(map(literal, private_since))])
        return replace(today, denied=tuple(groups))

    def _private_since(self, tree: str) -> set[str]:
        """Its files that have left git since, as private ones do, or have moved to a withheld path."""
        gone = self._names(tree) - self._todays_names
        withheld_names = {posixpath.basename(path) for path in self._withheld_today}
        private = {path for path in gone if is_credential(path) or posixpath.basename(path) in withheld_names}
        if gone and self._withheld_today:
            since = changed_files(self.repo, tree, self._head, renames=True)
            private |= {file.old_path for file in since if file.path in self._withheld_today}
        return private | set(self.repo.ignored(gone))

    def _rules_at(self, tree: str) -> list[Group]:
        excluded = Setup.load(Policy.at(self.repo, tree), {}).settings.exclude
        return [tuple(excluded), *map(tuple, agents.denied_paths(self.repo, tree))]

    @cached_property
    def _todays_filters(self) -> Filters:
        on_disk = Setup.load(Policy.on_disk(self.repo.root), {})
        excluded = [tuple(setup.settings.exclude) for setup in (*self.setups, on_disk)]
        settings = self.setups[0].settings
        return Filters(
            max_size=settings.max_size,
            exclude=tuple(on_disk.settings.exclude),
            ours=Reports.at(self.repo.root, settings.reports_dir).patterns(),
            denied=(*excluded, *self._rules_at(self._head)),
            steering=agents.steering_files(),
        )

    @cached_property
    def _head(self) -> str:
        return self.repo.commit("HEAD") or self.repo.empty_tree()

    @cached_property
    def _withheld_today(self) -> set[str]:
        return set(filter(self._todays_filters.withholds, self._todays_names))

    @cached_property
    def _todays_names(self) -> set[str]:
        return self._names(self._head)

    def _names(self, tree: str) -> set[str]:
        listing = self.repo.run("ls-tree", "-r", "-z", "--name-only", tree).stdout
        return set(map(name_of, listing.split(b"\0")[:-1]))


def _clone(address: str, clone: Path) -> None:
    unfinished = clone.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    run_git(unfinished, "clone", "--quiet", "--no-checkout", "--", address, ".", env=outside_git())
    unfinished.rename(clone)
