"""The user's repository, read through a private object store so that git writes nothing into it."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from lanes.errors import AgentTurnError, UsageError

# These variables, set by the user or by git for its hooks, would point our commands somewhere else.
REDIRECTING = frozenset(
    {
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_NAMESPACE",
        "GIT_SHALLOW_FILE",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_DIFF_OPTS",
        "GIT_EXTERNAL_DIFF",
        "GIT_LITERAL_PATHSPECS",
        "GIT_GLOB_PATHSPECS",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS",
    }
)
OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "index.sparse=false",
    "index.skipHash=true",
    "diff.suppressBlankEmpty=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
GIT = ["git", *(word for setting in OVERRIDES for word in ("-c", setting))]
QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
LOOKS_ESCAPED = re.compile(rb"\\(?=x(5c|[89a-f][0-9a-f]))")
Done = subprocess.CompletedProcess[bytes]


class GitError(AgentTurnError):
    def __init__(self, command: str, stderr: bytes):
        self.detail = " ".join(stderr.decode(errors="replace").split())[:600]
        super().__init__(f"git {command} failed: {self.detail} Correct that and run again.")


class MissingBlob(UsageError):
    def __init__(self, name: str):
        super().__init__(
            f"The content of {name} is not in this clone and could not be fetched. "
            "Run again while its remote can be reached, or check the clone with `git fsck`."
        )


def outside_git() -> dict[str, str]:
    """Our environment without the variables that redirect git, for any program that we start."""
    return {name: value for name, value in os.environ.items() if name not in REDIRECTING}


def run_git(cwd: Path, *words: str, env: Mapping[str, str], stdin: bytes = b"", check: bool = True) -> Done:
    done = subprocess.run([*GIT, *words], cwd=cwd, env={**env, **QUIET}, input=stdin, capture_output=True)
    if check and done.returncode:
        raise GitError(words[0], done.stderr)
    return done


def alternates(*stores: Path) -> str:
    """The value of GIT_ALTERNATE_OBJECT_DIRECTORIES, quoted so that a path may hold the separator."""
    escaped = [str(store).replace("\\", "\\\\").replace('"', '\\"') for store in stores]
    return os.pathsep.join(f'"{path}"' for path in escaped)


def name_of(path: bytes) -> str:
    """A path as text. A byte that is not UTF-8 reads like `\\xe9`, and no two paths get the same name."""
    return LOOKS_ESCAPED.sub(rb"\\x5c", path).decode(errors="backslashreplace")


def path_of(name: str) -> bytes:
    """The reverse of `name_of`."""
    return re.sub(rb"\\x(5c|[89a-f][0-9a-f])", lambda found: bytes.fromhex(found[1].decode()), name.encode())


@dataclass(frozen=True)
class Repo:
    root: Path
    git_dir: Path
    common_dir: Path
    index: Path
    object_format: str
    scratch: Path | None = None
    """A temporary folder that takes the place of our private one."""

    @classmethod
    def find(cls, cwd: Path) -> "Repo":
        if not cwd.is_dir():
            raise UsageError(f"{cwd} is not a folder. Name a folder inside a git repository.")
        env = outside_git()
        if "GIT_WORK_TREE" in os.environ and cwd.resolve() == Path.cwd():
            env = dict(os.environ)
        asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
        try:
            done = run_git(cwd, "rev-parse", "--path-format=absolute", *asked, env=env)
        except FileNotFoundError:
            raise UsageError("git is not on PATH. Install git 2.34 or later.") from None
        except GitError as error:
            raise UsageError(
                f"{cwd} is not inside a git work tree ({error.detail}). Run this in one, or `git init`."
            ) from None
        *folders, object_format = os.fsdecode(done.stdout).removesuffix("\n").split("\n")
        if len(folders) != 3:
            raise UsageError(
                "git's answer about this repository's folders cannot be read. "
                "Use git 2.34 or later, and a path without line breaks."
            )
        root, git_dir, common_dir = map(Path, folders)
        return cls(root, git_dir, common_dir, _index_in_use(root, git_dir), object_format)

    @property
    def state(self) -> Path:
        """Our private folder. Each work tree has its own, and no commit can put a file there."""
        return self.scratch or self.git_dir / "agent-turn"

    def writing_to(self, folder: Path) -> "Repo":
        """The same repository, read without a write to its git directory."""
        return replace(self, scratch=folder)

    @cached_property
    def objects(self) -> Path:
        store = self.state / "objects"
        (store / "pack").mkdir(parents=True, exist_ok=True)
        return store

    @cached_property
    def is_partial(self) -> bool:
        return any(self.common_dir.glob("objects/pack/*.promisor"))

    @cached_property
    def env(self) -> dict[str, str]:
        stores = [self.common_dir / "objects"]
        private_store = self.git_dir / "agent-turn/objects"
        if self.scratch and private_store.is_dir():
            stores.append(private_store)
        return {
            **outside_git(),
            "GIT_DIR": str(self.git_dir),
            "GIT_WORK_TREE": str(self.root),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates(*stores),
        }

    def run(self, *words: str, stdin: bytes = b"", index: Path | None = None, check: bool = True) -> Done:
        env = {**self.env, "GIT_INDEX_FILE": str(index or self.state / "no-index")}
        return run_git(self.root, *words, env=env, stdin=stdin, check=check)

    def text(self, *words: str, stdin: bytes = b"", index: Path | None = None) -> str:
        return name_of(self.run(*words, stdin=stdin, index=index).stdout).strip()

    def ask(self, *words: str) -> str | None:
        """The output of a git command, or None if the command fails."""
        done = self.run(*words, check=False)
        return None if done.returncode else name_of(done.stdout).strip()

    def commit(self, revision: str) -> str | None:
        found = self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return found if found and found.isalnum() else None  # Git also verifies `^main`, and prints `^ID`.

    def is_ancestor(self, commit: str, of: str) -> bool:
        """A commit counts as its own ancestor."""
        return self.ask("merge-base", "--is-ancestor", commit, of) is not None

    def branch(self) -> str | None:
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def empty_tree(self) -> str:
        return hashlib.new(self.object_format, b"tree 0\0", usedforsecurity=False).hexdigest()

    def ignored(self, names: Iterable[str]) -> list[str]:
        """Those of these files that are in the working tree, and that git ignores."""
        present = [path_of(name) for name in names if os.path.isfile(self.root / os.fsdecode(path_of(name)))]
        if not present:
            return []
        asked = b"".join(b"./%b\0" % path for path in present)
        answer = self.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, check=False).stdout
        return [name_of(path.removeprefix(b"./")) for path in answer.split(b"\0")[:-1]]

    def blob_name(self, content: bytes) -> str:
        """The id that git gives a file with this content."""
        return hashlib.new(self.object_format, b"blob %d\0%b" % (len(content), content)).hexdigest()

    def blob_id(self, tree: str, path: str) -> str | None:
        if "\n" in path or "\0" in path or path.startswith(("./", "../")):  # A model may name any path.
            return None
        header = self.text("cat-file", "--batch-check", stdin=f"{tree}:{path}\n".encode())
        match header.split():
            case [object_id, "blob", _size]:
                return object_id
        return None

    def blobs(self, ids: Iterable[str], limit: int) -> Iterator[tuple[int, bytes]]:
        """Each blob's size and first `limit` bytes, in constant memory."""
        wanted = list(ids)
        if not wanted:
            return
        with TemporaryFile() as request:
            request.write("\n".join([*wanted, ""]).encode())
            request.seek(0)
            with self.stream("cat-file", "--batch", stdin=request.fileno()) as git:
                assert git.stdout
                for blob in wanted:
                    yield _read_blob(git.stdout, blob, limit)

    def stream(self, *words: str, stdin: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [*GIT, *words],
            cwd=self.root,
            env={**self.env, **QUIET, "GIT_INDEX_FILE": str(self.state / "no-index")},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )


def _read_blob(batch: IO[bytes], blob: str, limit: int) -> tuple[int, bytes]:
    """The size and first `limit` bytes of the next blob in the output of `cat-file --batch`."""
    header = batch.readline().split()
    if len(header) != 3:
        raise MissingBlob(blob)
    size = int(header[2])
    head = batch.read(min(size, limit))
    unread = size - len(head) + 1  # Git ends each blob with a newline.
    while unread:
        chunk = batch.read(min(unread, 1 << 20))
        if not chunk:
            raise MissingBlob(blob)
        unread -= len(chunk)
    return size, head


def _index_in_use(root: Path, git_dir: Path) -> Path:
    """`git commit -a` hands its hooks another index. That index counts only for the repository they run in."""
    usual = git_dir / "index"
    named = (root / os.environ.get("GIT_INDEX_FILE", "")).resolve()
    if not named.is_file():
        return usual
    in_a_git_dir = (named.parent / "HEAD").exists()
    if in_a_git_dir:
        return named if named.parent == git_dir else usual
    return named if Path.cwd().is_relative_to(root) else usual
