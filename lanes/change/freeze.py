"""Freezing the working tree or the index as a git tree, through a private copy of the index."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes import files
from lanes.change.git import Done, GitError, Repo, name_of
from lanes.change.rules import SAMPLE, Rules, is_binary, is_credential
from lanes.errors import UsageError
from lanes.result import Skipped

LARGEST_HASHED_SKIP = 32_000_000
PINS_KEPT = 40
ATTEMPTS = 4


@dataclass(frozen=True)
class Frozen:
    tree: str
    outside: tuple[Skipped, ...] = ()
    """What the working tree has and `tree` leaves out."""


@dataclass(frozen=True)
class Scan:
    """How the working tree differs from the index. Nothing has been read yet."""

    index: Path
    edited: dict[bytes, bytes]
    """Each path's line of `diff-files --raw`."""
    untracked: list[bytes]


@contextmanager
def index_copy(repo: Repo) -> Iterator[Path]:
    scratch = repo.state / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch) as folder:
        copy = Path(folder, "index")
        # Git compares each file's time with the index's own, to catch an edit in the same instant.
        with suppress(FileNotFoundError), repo.index.open("rb") as original:
            time = os.fstat(original.fileno()).st_mtime_ns
            with copy.open("wb") as target:
                shutil.copyfileobj(original, target)
            os.utime(copy, ns=(time, time))
        yield copy


def freeze_index(repo: Repo, index: Path) -> Frozen:
    try:
        return Frozen(pin(repo, repo.text("write-tree", "--missing-ok", index=index)))
    except GitError:
        _refuse_conflicts(repo.run("ls-files", "-z", "-v", index=index).stdout)
        raise


def freeze_working_tree(repo: Repo, rules: Rules) -> Frozen:
    with index_copy(repo) as index:
        return freeze_scan(repo, scan(repo, index), rules)


def scan(repo: Repo, index: Path) -> Scan:
    def git(command: str) -> Done:
        return repo.run(*command.split(), index=index)

    find_edits = "diff-files -z --raw --no-renames --ignore-submodules=none"
    with ThreadPoolExecutor() as pool:
        edits, others, tagged = pool.map(git, [find_edits, "ls-files -zo --exclude-standard", "ls-files -zv"])
    _refuse_unreadable(edits.stderr + others.stderr)
    _refuse_conflicts(tagged.stdout)
    if _reveal_hidden_edits(repo, index, tagged.stdout):
        edits = git(find_edits)
    fields = edits.stdout.split(b"\0")
    return Scan(index, dict(zip(fields[1::2], fields[::2], strict=False)), others.stdout.split(b"\0")[:-1])


def freeze_scan(repo: Repo, found: Scan, rules: Rules) -> Frozen:
    edited = {path: raw for path, raw in found.edited.items() if not rules.is_ours(name_of(path))}
    untracked, outside = _sort_untracked(repo, found.untracked, rules)
    outside += [
        Skipped(name_of(path), "submodule", None, "160000")
        for path, raw in edited.items()
        if raw.startswith(b":160000 160000")
    ]
    deleted = {path for path, raw in edited.items() if raw.endswith(b"D")}
    _update(repo, found.index, "--force-remove", sorted(deleted))
    present = [path for path in edited if path not in deleted] + untracked
    for attempt in range(1, ATTEMPTS + 1):
        try:
            _update(repo, found.index, "--add --remove --replace", present)
            break
        except GitError as error:
            _refuse_unreadable(error.detail.encode())
            if attempt == ATTEMPTS:  # git gives up on a file that is being written
                raise
    return Frozen(freeze_index(repo, found.index).tree, tuple(outside))


def pin(repo: Repo, tree: str) -> str:
    """Keep a tree through the next tidying of the private store."""
    pins = repo.state / "pins"
    pins.mkdir(exist_ok=True)
    (pins / tree).touch()
    return tree


def tidy(repo: Repo, needed: set[str]) -> None:
    """Drop the private objects that neither a recent freeze nor one of the `needed` trees reaches."""
    pins = files.oldest_first(repo.state / "pins")
    for old in pins[:-PINS_KEPT]:
        old.unlink(missing_ok=True)
    trees = "\n".join(needed | {path.name for path in pins[-PINS_KEPT:]}).encode()
    listing = "rev-list --objects --no-object-names --missing=allow-any --ignore-missing --stdin"
    reached = set(repo.text(*listing.split(), stdin=trees).split())
    # What is newer than the oldest kept pin may belong to a freeze that is still under way.
    cutoff = pins[-PINS_KEPT:][0].stat().st_mtime
    for path in [*repo.objects.glob("??/*"), *repo.state.glob("scratch/*")]:
        with suppress(OSError):
            if path.parent.name + path.name not in reached and path.stat().st_mtime < cutoff:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def needs_tidying(repo: Repo) -> bool:
    return len(list(repo.state.glob("pins/*"))) > 2 * PINS_KEPT


def _update(repo: Repo, index: Path, flags: str, paths: list[bytes]) -> None:
    if paths:
        repo.run("update-index", *flags.split(), "-z", "--stdin", stdin=b"\0".join(paths), index=index)


def _refuse_unreadable(stderr: bytes) -> None:
    if found := re.search(rb".*(could not open directory|Permission denied).*", stderr):
        raise UsageError(
            f"Part of the working tree cannot be read ({name_of(found[0]).removeprefix('warning: ')}). "
            "Make it readable, or add it to .gitignore."
        )


def _refuse_conflicts(tagged: bytes) -> None:
    if conflicts := sorted({name_of(path) for path in re.findall(rb"\0[Mm] ([^\0]+)", b"\0" + tagged)}):
        raise UsageError(
            f"There are unresolved conflicts in {', '.join(conflicts[:5])}. Resolve them and `git add` them."
        )


def _reveal_hidden_edits(repo: Repo, index: Path, tagged: bytes) -> bool:
    """Clear assume-unchanged and skip-worktree, except on what a sparse checkout leaves out."""
    root = os.fsencode(repo.root)
    hidden = [
        path
        for tag, path in re.findall(rb"\0([hsS]) ([^\0]+)", b"\0" + tagged)
        if tag == b"h" or os.path.lexists(os.path.join(root, path))
    ]
    _update(repo, index, "--no-assume-unchanged", hidden)
    _update(repo, index, "--no-skip-worktree", hidden)
    return bool(hidden)


def _sort_untracked(repo: Repo, paths: list[bytes], rules: Rules) -> tuple[list[bytes], list[Skipped]]:
    """Size each file before it is hashed. Returns those to freeze, and those to list without."""
    kept, outside, text_sizes = [], [], {}
    for path in paths:
        name, on_disk = name_of(path), repo.root / os.fsdecode(path)
        if rules.is_ours(name):
            continue
        try:
            status = on_disk.lstat()
            regular, sample = stat.S_ISREG(status.st_mode), b""
            if regular and not is_credential(name):
                with on_disk.open("rb") as content:
                    sample = content.read(SAMPLE)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            continue
        except PermissionError:
            raise UsageError(f"{name} cannot be read. Make it readable, or add it to .gitignore.") from None
        mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
        skip = rules.skips_by_name(name) or ("binary" if is_binary(name, sample) else None)
        if name.endswith("/"):
            outside.append(Skipped(name[:-1], "nested repository", None, "040000"))
        elif is_credential(name):
            outside.append(Skipped(name, "untracked credential", status.st_size, mode))
        elif status.st_size > LARGEST_HASHED_SKIP and (skip or not rules.selects(name)):
            outside.append(Skipped(name, skip or "not selected", status.st_size, mode))
        else:
            kept.append(path)
            if not skip and rules.selects(name):
                text_sizes[name] = status.st_size
    if sum(text_sizes.values()) > 4 * rules.max_size:  # below that, some may turn out to be renames
        raise rules.too_large(text_sizes)
    return kept, outside
