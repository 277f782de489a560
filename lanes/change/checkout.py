"""The private checkout in which lanes run: leased from a small pool, and updated by difference."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from lanes import files
from lanes.change.diff import Change
from lanes.change.git import GitError, Repo, outside_git, run_git
from lanes.change.parts import heading

POOL_SIZE = 8
UNUSED_SECONDS = 14 * 86_400
WHOLE_DIFF = ".git/change.diff"
# Codex loads a skill as an instruction when any text names it, a diff included; `.rgignore` would
# hide files from search. They stay in the checkout's index, and in the diff.
NOT_WRITTEN = (".agents/skills", ".codex", ":(glob)**/.rgignore")
RAW = "* -filter -text -eol -ident -working-tree-encoding !diff\n"


@contextmanager
def lease(repo: Repo, change: Change, stop: threading.Event) -> Iterator[Path]:
    pool = _pool(repo)
    pool.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    while True:
        for number in range(POOL_SIZE):
            if held := files.try_lock(pool / f"{number}.lock"):
                try:
                    if not (pool / str(number)).exists():
                        _drop_unused(pool.parent)
                    yield _prepare(repo, change, pool / str(number))
                    return
                finally:
                    held.release()
        if stop.wait(0.1):
            raise InterruptedError


def discard_pool(repo: Repo) -> None:
    """For a repository that is about to be deleted."""
    shutil.rmtree(_pool(repo), ignore_errors=True)


def _pool(repo: Repo) -> Path:
    return (
        user_cache_path("agent-turn", appauthor=False)
        / "checkouts"
        / files.digest(os.fsencode(repo.common_dir).hex())
    )


def _prepare(repo: Repo, change: Change, slot: Path) -> Path:
    folder, ready = slot / "tree", slot / "ready"
    previous = ready.read_text() if ready.exists() else None
    ready.unlink(missing_ok=True)  # an update that is cut short leaves a slot that is built anew
    try:
        _update(repo, change, folder, previous)
    except GitError:
        if not previous:
            raise
        _update(repo, change, folder, None)
    whole = "".join(f"=== {heading(file)}\n{file.text}" for file in change.files.values())
    files.write(folder / WHOLE_DIFF, whole)
    files.write(ready, change.tree)
    return folder


def _update(repo: Repo, change: Change, folder: Path, previous: str | None) -> None:
    git_dir = folder / ".git"
    env = {name: value for name, value in outside_git().items() if not name.startswith("GIT_CONFIG")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(git_dir)}

    def git(*words: str, check: bool = True) -> bytes:
        return run_git(folder, *words, env=env, check=check).stdout

    if not previous or not git_dir.is_dir():
        previous = None
        shutil.rmtree(folder, ignore_errors=True)
        _create(repo, folder)
    stores = (repo.objects, repo.common_dir / "objects")
    files.write(git_dir / "objects/info/alternates", b"".join(os.fsencode(path) + b"\n" for path in stores))
    (git_dir / "shallow").unlink(missing_ok=True)
    if (repo.common_dir / "shallow").exists():
        shutil.copy(repo.common_dir / "shallow", git_dir)
    files.write(git_dir / "HEAD", (repo.commit(change.base) or "ref: refs/heads/unborn") + "\n")
    if not previous:
        git("read-tree", change.tree)
        # A partial clone lacks the blobs that it never checked out; the lanes do without them too.
        git("checkout-index", "--all", "--force", "-u", check=not any(stores[1].glob("pack/*.promisor")))
    else:
        git("read-tree", "--reset", "-u", change.tree)
    for path in git("ls-files", "-z", "--", *NOT_WRITTEN).split(b"\0")[:-1]:
        if (unwanted := folder / os.fsdecode(path)).is_file():
            unwanted.unlink()


def _create(repo: Repo, folder: Path) -> None:
    (folder / ".git/refs").mkdir(parents=True)
    files.write(folder / ".git/info/attributes", RAW)
    config = "[core]\nrepositoryformatversion = 1\nsymlinks = false\nlongpaths = true\n"
    files.write(folder / ".git/config", f"{config}[extensions]\nobjectformat = {repo.object_format}\n")
    # Above the checkout, this outranks every `.ignore` and `.gitignore` inside it.
    files.write(folder.parent / ".rgignore", "!*\n.git\n")


def _drop_unused(pools: Path) -> None:
    for slot in pools.glob("*/[0-9]"):
        if held := files.try_lock(slot.with_suffix(".lock")):
            if slot.exists() and slot.stat().st_mtime < time.time() - UNUSED_SECONDS:
                (slot / "ready").unlink(missing_ok=True)
                shutil.rmtree(slot, ignore_errors=True)
            held.release()
