"""A throwaway repository for the demos, which the user's git settings and hooks do not reach."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes.change.git import Repo, outside_git, run_git
from lanes.change.pool import discard_pool

AUTHOR = ("-c", "user.name=demo", "-c", "user.email=demo@example.invalid")


@contextmanager
def demo_repository() -> Iterator[Path]:
    with TemporaryDirectory(prefix="agent-turn-demo-") as folder:
        root = Path(folder).resolve()
        _git(root, "init", "-b", "main")
        try:
            yield root
        finally:
            discard_pool(Repo.find(root))


def commit_all(root: Path, message: str) -> None:
    _git(root, "add", ".")
    _git(root, *AUTHOR, "commit", "-m", message)


def _git(root: Path, *words: str) -> None:
    run_git(root, *words, env={**outside_git(), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
