"""The difference between two trees, file by file, with line numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lanes.change.freeze import Frozen
from lanes.change.git import GitError, Repo, name_of
from lanes.change.rules import SAMPLE, Rules, is_binary
from lanes.result import Skipped

ABSENT, SUBMODULE, LINK = "000000", "160000", "120000"
HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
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
    files = [file for file in _entries(repo, base, frozen.tree, rules) if not rules.is_ours(file.path)]
    blobs = list({blob for file in files for blob in (file.old_blob, file.blob) if blob})
    sizes: dict[str | None, int] = {None: 0}
    binary: set[str] = set()
    for blob, (length, sample) in zip(blobs, repo.blobs(blobs, SAMPLE), strict=True):
        sizes[blob] = length
        if is_binary("", sample):
            binary.add(blob)
    for file in files:
        _classify(file, rules, sizes, binary)
    reviewable = [file for file in files if not file.skipped and file.old_blob != file.blob]
    _add_hunks(repo, reviewable, rules, sizes)
    change = Change(base, frozen.tree, {file.path: file for file in files})
    for left in frozen.outside:
        if rules.selects(left.path):
            change.files.setdefault(
                left.path, FileDiff(left.path, left.path, ABSENT, left.mode, None, None, "", left)
            )
    return change


def _entries(repo: Repo, base: str, tree: str, rules: Rules) -> Iterator[FileDiff]:
    def shown(path: str) -> bool:
        return rules.selects(path) and not rules.skips_by_name(path) and not rules.is_ours(path)

    for file in changed_files(repo, base, tree, renames=True):
        halves = [file]
        if file.path != file.old_path and not (shown(file.path) and shown(file.old_path)):
            # As a rename, it would bring in unseen content, or take away a file unseen.
            halves = [
                FileDiff(file.old_path, file.old_path, file.old_mode, ABSENT, file.old_blob, None),
                FileDiff(file.path, file.path, ABSENT, file.mode, None, file.blob),
            ]
        yield from (half for half in halves if rules.selects(half.path))


def _classify(file: FileDiff, rules: Rules, sizes: dict[str | None, int], binary: set[str]) -> None:
    def opaque(path: str, blob: str | None) -> bool:
        return blob in binary and is_binary(path, b"\0")

    mode = file.old_mode if file.mode == ABSENT else file.mode
    blob = file.blob or file.old_blob
    if mode == SUBMODULE:
        file.skipped = Skipped(file.path, "submodule", None, mode)
    elif reason := rules.skips_by_name(file.path) or ("binary" if opaque(file.path, blob) else None):
        file.skipped = Skipped(file.path, reason, sizes[blob], mode)
    elif opaque(file.old_path, file.old_blob):
        file.old_blob = None  # no lane has read the old lines, so none of them is mere context


def _add_hunks(repo: Repo, files: list[FileDiff], rules: Rules, sizes: dict[str | None, int]) -> None:
    """Diffs the blobs under numbers for names, so that no name, mode or attribute shapes the text."""
    if not files:
        return
    weights = {file.path: abs(sizes[file.blob] - sizes[file.old_blob]) for file in files}
    if sum(weights.values()) > rules.max_size:
        raise rules.too_large(weights)
    sides = [
        "".join(f"100644 blob {blob}\t{number}\n" for number, blob in enumerate(blobs) if blob)
        for blobs in ([file.old_blob for file in files], [file.blob for file in files])
    ]
    trees = repo.text("mktree", "--batch", stdin="\n".join([*sides, ""]).encode()).split()
    flags = "-p -U3 --text --no-renames --no-ext-diff --no-textconv --no-color --no-prefix"
    with repo.stream("diff-tree", *flags.split(), *trees) as git:
        assert git.stdout
        most = 2 * rules.max_size + 300 * len(files)  # headers and hunk lines are not the user's bytes
        output = git.stdout.read(most + 1)
        if len(output) > most:
            git.kill()
    total = 0
    for patch in (b"\n" + output).split(b"\ndiff --git ")[1:]:
        head, start, hunks = patch.partition(b"\n@@ ")
        if start:
            file = files[int(head.split()[0])]
            file.text = _numbered((start[1:] + hunks).decode(errors="backslashreplace"))
            weights[file.path] = len(hunks)
            total += len(hunks)
    if total > rules.max_size or len(output) > most:
        raise rules.too_large(weights)
    if git.returncode:
        raise GitError("diff-tree", b"it ended before the diff was complete.")


def _numbered(hunks: str) -> str:
    lines, old, new = [], 0, 0
    for line in hunks.removesuffix("\n").split("\n"):
        sign = line[:1]
        if start := HUNK.match(line):
            old, new = int(start[1]), int(start[2])
        elif sign != "\\":
            line = f"{sign}{old if sign == '-' else new} {line[1:]}"
            old, new = old + (sign != "+"), new + (sign != "-")
        lines.append(line)
    return "\n".join(lines) + "\n"
