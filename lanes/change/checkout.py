"""The private checkout in which lanes run. It is updated by difference, and verified before they start."""

import os
import shutil
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lanes import files
from lanes.change.diff import ABSENT, SUBMODULE
from lanes.change.disclosure import Disclosure, History
from lanes.change.git import Done, GitError, alternates, name_of, outside_git, path_of, run_git
from lanes.change.parts import opening_line
from lanes.change.pool import lease_slot
from lanes.errors import AgentTurnError
from lanes.patterns import matches

WHOLE_DIFF = ".git/change.diff"
OLD_FILES = ".git/base"
HIDES_FROM_SEARCH = ".rgignore"
RAW = "* -filter -text -eol -ident -working-tree-encoding !diff\n"


@dataclass(frozen=True)
class Entry:
    mode: str
    object: str


Differences = dict[bytes, tuple[Entry, Entry]]
"""By path: the old entry and the new."""


@contextmanager
def lease(disclosure: Disclosure, stop: threading.Event) -> Iterator[Path]:
    """A folder that holds exactly what the lanes may read. Raises AgentTurnError or OSError if it cannot."""
    with lease_slot(disclosure.repo, stop) as slot:
        checkout = Checkout(disclosure, slot / "tree")
        ready = slot / "ready"
        previous = ready.read_text(errors="replace") if ready.exists() else None
        ready.unlink(missing_ok=True)  # If the update is cut short, the slot is built anew next time.
        try:
            checkout.update(previous)
        except (AgentTurnError, OSError):
            if not previous:
                raise
            checkout.update(None)
        files.write(ready, checkout.tree)
        yield checkout.folder


class Checkout:
    def __init__(self, disclosure: Disclosure, folder: Path):
        self.repo = disclosure.repo
        self.change = disclosure.change
        self.history = disclosure.history
        self.tree = disclosure.write_tree()
        self.old_files = disclosure.old_files()
        self.not_written = (*disclosure.filters.steering, HIDES_FROM_SEARCH)
        self.folder = folder
        self.git_dir = folder / ".git"
        self.env = {name: value for name, value in outside_git().items() if not name.startswith("GIT_CONFIG")}
        self.env |= {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DIR": str(self.git_dir),
            # Only our own commands borrow the user's objects. They hold stashes, other branches and secrets.
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates(self.repo.objects, self.repo.common_dir / "objects"),
        }

    def update(self, previous: str | None) -> None:
        """From the tree that it holds, or from nothing."""
        if not previous and self.folder.exists():
            shutil.rmtree(self.folder)
        elif previous and not (self.git_dir / "index").exists():  # Git would take it for an empty one.
            raise FileNotFoundError
        self._configure()
        self._store_objects()
        self._apply(self._differences("diff-tree", "-r", previous or self.repo.empty_tree(), self.tree))
        self._write_old_files()
        if self._sweep():
            self._verify()

    def _configure(self) -> None:
        (self.git_dir / "refs").mkdir(parents=True, exist_ok=True)
        config = "[core]\nrepositoryformatversion = 1\nsymlinks = false\nlongpaths = true\nfilemode = false\n"
        config += f"ignorecase = {self._ignores_case()}\n[extensions]\nobjectformat = {self.repo.object_format}\n"
        diffs = (opening_line(file) + (file.whole_text or file.text) for file in self.change.files.values())
        files.write(self.git_dir / "config", config)
        files.write(self.git_dir / "info/attributes", RAW)
        files.write(self.git_dir / "HEAD", f"{self.change.base}\n" if self.history else "ref: refs/heads/unborn\n")
        files.write(self.folder / WHOLE_DIFF, "".join(diffs))
        # Above the checkout, this outranks every `.ignore` and `.gitignore` inside it.
        files.write(self.folder.parent / ".rgignore", "!*\n.git\n")

    def _apply(self, differences: Differences) -> None:
        if not differences:
            return
        lines = (f"{new.mode} {new.object}\t".encode() + path + b"\0" for path, (_, new) in differences.items())
        if refused := self._git("update-index", "-z", "--index-info", stdin=b"".join(lines)).stderr:
            raise GitError("update-index", refused)  # A path such as `../x`, which only a forged commit holds.
        for path, (old, _) in differences.items():
            if old.mode != ABSENT:
                self._remove(path)
        self._write(self._writable({path: new for path, (_, new) in differences.items() if new.mode != ABSENT}))

    def _write_old_files(self) -> None:
        """Git writes them, through an index of their own, since it refuses a path that would leave the folder."""
        index = self.git_dir / "base.index"
        index.unlink(missing_ok=True)
        self._remove(OLD_FILES.encode())
        wanted = {path: blob for path, blob in self.old_files.items() if not matches(path.lower(), self.not_written)}
        if not wanted:
            return
        env = {**self.env, "GIT_INDEX_FILE": str(index)}
        lines = b"".join(b"100644 %b\t%b\0" % (blob.encode(), path_of(path)) for path, blob in wanted.items())
        run_git(self.folder, "update-index", "-z", "--index-info", env=env, stdin=lines)
        run_git(self.folder, "checkout-index", "--all", f"--prefix={OLD_FILES}/", env=env)

    def _sweep(self) -> bool:
        """Undo what any other program, such as a cache cleaner or an editor, did here. Says whether one had."""
        strays = self._strays()
        for path in strays:
            self._remove(path)
        spoilt = self._spoilt()
        self._write(spoilt)
        return bool(strays or spoilt)

    def _verify(self) -> None:
        if wrong := self._strays() + self._without_twins(self._spoilt()):
            raise AgentTurnError(f"{name_of(wrong[0])} in {self.folder} is not as in the change, and cannot be mended.")

    def _strays(self) -> list[bytes]:
        listing = self._git("ls-files", "-z", "--others", "--directory")
        if listing.stderr:  # Of a folder that it cannot read, git only warns.
            raise GitError("ls-files", listing.stderr)
        return listing.stdout.split(b"\0")[:-1]

    def _spoilt(self) -> list[bytes]:
        return self._writable({path: old for path, (old, _) in self._differences("diff-files").items()})

    def _without_twins(self, paths: list[bytes]) -> list[bytes]:
        """A disk that ignores letter case holds only one of `README` and `readme`."""
        if not paths or not self._ignores_case():
            return paths
        spellings = Counter(map(_folded, self._git("ls-files", "-z").stdout.split(b"\0")))
        return [path for path in paths if spellings[_folded(path)] == 1]

    def _store_objects(self) -> None:
        """Give the lanes' git a copy of the base's recent history and of the change's files, or nothing."""
        objects = self.git_dir / "objects"
        holds = objects / "info/history"
        wanted = " ".join(self.history.commits) if self.history else ""
        if not holds.exists() or holds.read_text(errors="replace") != wanted:
            if objects.exists():
                shutil.rmtree(objects)
            (objects / "pack").mkdir(parents=True)
            (self.git_dir / "shallow").unlink(missing_ok=True)
            if self.history:
                self._store_history(self.history)
            files.write(holds, wanted)
        for earlier in objects.glob("pack/change-*"):
            earlier.unlink()
        if self.history:
            self._pack("change", [self.tree, f"^{self.change.base}^{{tree}}"])

    def _store_history(self, history: History) -> None:
        self._pack("history", history.commits)
        files.write(self.git_dir / "shallow", "".join(f"{commit}\n" for commit in history.oldest))

    def _pack(self, name: str, revisions: list[str]) -> None:
        listing = ["rev-list", "--objects", "--no-walk", "--no-object-names", "--missing=allow-any", "--stdin"]
        ids = self.repo.run(*listing, stdin="\n".join([*revisions, ""]).encode()).stdout
        self._git("pack-objects", "--quiet", "--window=0", f".git/objects/pack/{name}", stdin=ids)

    def _ignores_case(self) -> bool:
        return (self.folder / ".GIT").exists()

    def _git(self, *words: str, stdin: bytes = b"") -> Done:
        return run_git(self.folder, *words, env=self.env, stdin=stdin)

    def _differences(self, command: str, *words: str) -> Differences:
        fields = self._git(command, "-z", "--raw", "--ignore-submodules=dirty", *words).stdout.split(b"\0")
        differences = {}
        for raw, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, mode, old_object, new_object, _ = raw[1:].decode().split()
            differences[path] = (Entry(old_mode, old_object), Entry(mode, new_object))
        return differences

    def _remove(self, path: bytes) -> None:
        target = self.folder / os.fsdecode(path)
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        with suppress(FileNotFoundError, NotADirectoryError):
            target.unlink()
        with suppress(OSError):
            os.removedirs(target.parent)  # As far as they are empty.

    def _writable(self, entries: dict[bytes, Entry]) -> list[bytes]:
        """The paths that belong on disk."""
        paths = [path for path in entries if not matches(name_of(path).lower(), self.not_written)]
        if not paths or not self.repo.is_partial:
            return paths
        # A partial clone lacks the blobs that it never checked out. The lanes do without them too.
        asked = "".join(f"{entries[path].object}\n" for path in paths)
        answers = self._git("cat-file", "--batch-check", stdin=asked.encode()).stdout.splitlines()
        return [
            path
            for path, answer in zip(paths, answers, strict=True)
            if not answer.endswith(b"missing") or entries[path].mode == SUBMODULE
        ]

    def _write(self, paths: list[bytes]) -> None:
        if paths:
            self._git("checkout-index", "--force", "-u", "-z", "--stdin", stdin=b"\0".join(paths))


def _folded(path: bytes) -> str:
    return unicodedata.normalize("NFC", name_of(path)).casefold()
