"""The difference between two trees, file by file, with line numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from lanes.change.freeze import Frozen
from lanes.change.git import GitError, MissingBlob, Repo, name_of
from lanes.change.rules import CREDENTIAL, SAMPLE, Rules, is_binary
from lanes.result import Skipped

ABSENT, SUBMODULE, LINK = "000000", "160000", "120000"
CONTEXT_LINES = 3
HUNK = re.compile(rb"@@ -(\d+)\S* \+(\d+)")
NUMBERED = re.compile(r"^([-+ ])(\d+) ([^\n]*)", re.MULTILINE)


@dataclass
class FileDiff:
    path: str
    old_path: str
    old_mode: str
    mode: str
    old_blob: str | None
    blob: str | None
    text: str = ""
    """Hunks whose lines read `+12 added`, `-11 removed` (the old number) or ` 13 unchanged`."""
    skipped: Skipped | None = None

    @property
    def status(self) -> str:
        if self.skipped:
            length = "" if self.skipped.size is None else f"{self.skipped.size} bytes, "
            deleted = "deleted, " if self.mode == ABSENT else ""
            return f"skipped: {self.skipped.reason}, {deleted}{length}mode {self.skipped.mode}"
        if self.mode == ABSENT:
            return "deleted"
        kind = ", symbolic link" if self.mode == LINK else ""
        if self.old_mode == ABSENT:
            return "added" + (kind or ("" if self.mode == "100644" else f", mode {self.mode}"))
        what = "modified" if self.path == self.old_path else f"renamed from {self.old_path}"
        return what + kind + (f", mode {self.old_mode} to {self.mode}" if self.old_mode != self.mode else "")

    def lines(self) -> Iterator[tuple[str, int, str]]:
        """Each line's sign, number and text."""
        return ((found[1], int(found[2]), found[3]) for found in NUMBERED.finditer(self.text))


@dataclass
class Change:
    base: str
    tree: str
    files: dict[str, FileDiff] = field(default_factory=dict)

    @property
    def skipped(self) -> list[Skipped]:
        return [file.skipped for file in self.files.values() if file.skipped]

    @property
    def size(self) -> int:
        return sum(len(file.text) for file in self.files.values())


def changed_files(repo: Repo, old: str, new: str, renames: bool = False) -> list[FileDiff]:
    flags = ["-M", "-l200"] if renames else ["--no-renames"]
    raw = repo.run("diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", *flags, old, new).stdout
    found, fields = [], iter(raw.split(b"\0")[:-1])
    for entry in fields:
        old_mode, mode, old_blob, blob, status = entry[1:].decode().split()
        old_path = name_of(next(fields))
        path = name_of(next(fields)) if status[0] == "R" else old_path
        before = None if old_mode in (ABSENT, SUBMODULE) else old_blob
        after = None if mode in (ABSENT, SUBMODULE) else blob
        found.append(FileDiff(path, old_path, old_mode, mode, before, after))
    return found


def compare(repo: Repo, base: str, frozen: Frozen, rules: Rules) -> Change:
    if repo.is_partial:  # this fetches the missing blobs at once; reading them would fetch one at a time
        repo.run("diff-tree", "-r", "--dirstat=files", base, frozen.tree, check=False)
    try:
        found = changed_files(repo, base, frozen.tree, renames=True)
    except GitError:  # looking for renames reads blobs; one that is missing is named below
        found = changed_files(repo, base, frozen.tree)
    found = [file for file in found if rules.selects(file.path) or rules.selects(file.old_path)]
    blobs = _Blobs(repo, found)
    entries = (entry for file in found for entry in _entries(file, rules, blobs))
    files = {
        file.path: file
        for file in entries
        if rules.selects(file.path) and not (file.mode == ABSENT and rules.is_ours(file.path))
    }
    for left in frozen.outside:
        if rules.selects(left.path):
            file = files.setdefault(left.path, FileDiff(left.path, left.path, ABSENT, left.mode, None, None))
            file.skipped = file.skipped or left
            if left.reason == CREDENTIAL:  # after `git rm --cached`, the removed lines are the secret
                file.old_blob = None
    # A deletion is shown even where something that is skipped has taken the file's place.
    shown = [f for f in files.values() if f.old_blob != f.blob and not blobs.skipped(f, rules)]
    _add_hunks(repo, shown, rules, blobs.sizes)
    return Change(base, frozen.tree, files)


class _Blobs:
    """What can be told about both sides of some files without reading them whole."""

    def __init__(self, repo: Repo, files: list[FileDiff]):
        self.sizes: dict[str | None, int] = {None: 0}
        self.with_binary_content: set[str] = set()
        paths = {blob: file.path for file in files for blob in (file.old_blob, file.blob) if blob}
        try:
            for blob, (length, sample) in zip(paths, repo.blobs(paths, SAMPLE), strict=True):
                self.sizes[blob] = length
                if is_binary("", sample):
                    self.with_binary_content.add(blob)
        except MissingBlob:
            raise MissingBlob(next(paths[blob] for blob in paths if blob not in self.sizes)) from None

    def is_binary(self, path: str, blob: str | None) -> bool:
        return blob in self.with_binary_content and is_binary(path, b"\0")

    def skipped(self, file: FileDiff, rules: Rules) -> Skipped | None:
        mode, blob = (file.old_mode, file.old_blob) if file.mode == ABSENT else (file.mode, file.blob)
        if mode == SUBMODULE:
            return Skipped(file.path, "submodule", None, mode)
        reason = rules.skips_by_name(file.path) or ("binary" if self.is_binary(file.path, blob) else None)
        return Skipped(file.path, reason, self.sizes[blob], mode) if reason else None


def _entries(file: FileDiff, rules: Rules, blobs: _Blobs) -> list[FileDiff]:
    entries = [file]
    if file.path != file.old_path:
        halves = [
            FileDiff(file.old_path, file.old_path, file.old_mode, ABSENT, file.old_blob, None),
            FileDiff(file.path, file.path, ABSENT, file.mode, None, file.blob),
        ]
        # As a rename, it would bring in unseen content, or take away a file unseen.
        if any(blobs.skipped(half, rules) or not rules.selects(half.path) for half in halves):
            entries = halves
    for entry in entries:
        entry.skipped = blobs.skipped(entry, rules)
        if not entry.skipped and blobs.is_binary(entry.old_path, entry.old_blob):
            entry.old_blob = None  # no lane has read the old lines, so none of them is mere context
    return entries


def _add_hunks(repo: Repo, files: list[FileDiff], rules: Rules, sizes: dict[str | None, int]) -> None:
    """Diffs the blobs under numbers for names, so that no name, mode or attribute shapes the text."""
    if not files:
        return
    at_least = {file.path: abs(sizes[file.blob] - sizes[file.old_blob]) for file in files}
    if sum(at_least.values()) > rules.max_size:
        raise rules.too_large(at_least)
    # The largest first, so that a refusal can name them without reading to the end.
    files = sorted(files, key=lambda file: -sizes[file.blob] - sizes[file.old_blob])
    sides = [
        "".join(f"100644 blob {blob}\t{number:09}\n" for number, blob in enumerate(blobs) if blob)
        for blobs in ([file.old_blob for file in files], [file.blob for file in files])
    ]
    trees = repo.text("mktree", "--batch", stdin="\n".join([*sides, ""]).encode()).split()
    for context in (CONTEXT_LINES, 0):
        if patches := _read_patches(repo, trees, context, rules.max_size):
            break
    assert patches
    texts, changed = patches
    if changed.total() > rules.max_size:
        raise rules.too_large({f.path: max(at_least[f.path], changed[n]) for n, f in enumerate(files)})
    for number, file in enumerate(files):
        file.text = texts.pop(number, b"").decode(errors="backslashreplace")


def _read_patches(
    repo: Repo, trees: list[str], context: int, limit: int
) -> tuple[dict[int, bytearray], Counter[int]] | None:
    """By file: its numbered hunks, and the bytes of its added and removed lines.

    Stops well above `limit`. None if the unchanged lines alone are above it.
    """
    texts: dict[int, bytearray] = defaultdict(bytearray)
    changed: Counter[int] = Counter()
    number = old = new = total = unchanged = 0
    text = None
    flags = f"-p -U{context} --text --no-renames --no-ext-diff --no-textconv --no-color --no-prefix"
    with repo.stream("diff-tree", *flags.split(), *trees) as git:
        assert git.stdout
        for line in iter(partial(git.stdout.readline, 2 * limit + 1000), b""):
            sign, content = line[:1], line[1:]
            if line.startswith(b"diff "):
                number, text = int(line.split()[2]), None
            elif sign == b"@" and (start := HUNK.match(line)):
                old, new, text = int(start[1]), int(start[2]), texts[number]
                text += line
            elif text is None:
                continue
            elif sign == b"\\":
                text += line
            else:
                text += b"%b%d %b" % (sign, old if sign == b"-" else new, content)
                old, new = old + (sign != b"+"), new + (sign != b"-")
                if sign == b" ":
                    unchanged += len(content)
                else:
                    total += len(content)
                    changed[number] += len(content)
                if unchanged > limit or total > 2 * limit:
                    git.kill()
                    return (texts, changed) if total > limit else None
    if git.returncode:
        raise GitError("diff-tree", b"it ended before the diff was complete.")
    return texts, changed
