"""The folders that hold the lanes' checkouts: a few for each work tree, reused and dropped when old."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from lanes import files
from lanes.change.git import Repo

POOL_SIZE = 8
CHECKOUTS_KEPT = 24
"""Of all repositories together."""
UNUSED_SECONDS = 14 * 86_400


def cache_folder() -> Path:
    return user_cache_path("agent-turn", appauthor=False).resolve()


def checkouts_folder() -> Path:
    return cache_folder() / "checkouts"


def discard_pool(repo: Repo) -> None:
    """For a repository that is about to be deleted."""
    shutil.rmtree(_pool(repo), ignore_errors=True)


@contextmanager
def lease_slot(repo: Repo, stop: threading.Event) -> Iterator[Path]:
    """Waits for a free folder. Raises InterruptedError once `stop` is set."""
    pool = _pool(repo)
    pool.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (ignore := pool.parent / ".gitignore").exists():  # the cache may lie inside a work tree
        files.write(ignore, "*\n")
    while True:
        for slot in (pool / str(number) for number in range(POOL_SIZE)):
            if held := files.try_lock(_lock(slot)):
                try:
                    if not slot.exists():
                        _drop_unused(pool.parent)
                    yield slot
                    return
                finally:
                    held.release()
        if stop.wait(0.1):
            raise InterruptedError


def _pool(repo: Repo) -> Path:
    return checkouts_folder() / files.digest(os.fsencode(repo.git_dir).hex())


def _lock(slot: Path) -> Path:
    """A lock file cannot safely be deleted, so pools share a fixed number of them."""
    return slot.parents[1] / f"{slot.parent.name[:2]}-{slot.name}.lock"


def _drop_unused(pools: Path) -> None:
    slots = files.oldest_first(pools, "*/[0-9]")
    for later, slot in enumerate(reversed(slots), 1):
        with suppress(OSError):
            unwanted = later >= CHECKOUTS_KEPT or slot.stat().st_mtime < time.time() - UNUSED_SECONDS
            if unwanted and (held := files.try_lock(_lock(slot))):
                try:
                    (slot / "ready").unlink(missing_ok=True)
                    shutil.rmtree(slot)
                finally:
                    held.release()
                slot.parent.rmdir()
