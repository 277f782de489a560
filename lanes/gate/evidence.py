"""The watch file: the items in which an author states a claim and its evidence. Pure functions."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import dropwhile, takewhile

from lanes.files import digest
from lanes.text import valid_unicode

SECTIONS = {
    "Claim": r"claims?|주장",
    "Changed Files": r"changed[ _-]files?|files changed|변경(?:된)? ?파일",
    "Test Command": r"test[ _-]commands?|테스트 ?명령어?",
    "Test Result": r"test[ _-]result(?:s|\(s\))?|테스트 ?결과",
    "Residual Risk": r"residual[ _-]risks?|잔여 ?위험",
}
REQUIRED = list(SECTIONS)[:4]
# `### Claim`, `**Claim**`, `Claim: text` and `- **Claim:** text`
LABELS = {
    name: re.compile(
        rf"(?:[#*_>+-]|\d+[.)]|\s){{0,12}}(?:{pattern})(?: \([^)]*\))?[*_ ]{{0,4}}(?:[:\uff1a][*_]{{0,2}}(.*)|#*)",
        re.IGNORECASE,
    )
    for name, pattern in SECTIONS.items()
}
HEADING = re.compile(r"\ufeff? {0,3}##(?!#)(.*)")
FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s+)?")
WORD = re.compile(r"`([^`]+)`|\]\([^)]*\)|([^\s,|`]+?(?=\]\(|[\s,|`]|$))")
LIKE_A_PATH = re.compile(r"[^()\s]*(/[^()\s]*|\.[A-Za-z]\w{0,9})|.*\S \S+\.\w+")


@dataclass
class Item:
    tag: str
    title: str
    line: int
    """Of its heading, from 0."""
    lines: list[str] = field(default_factory=list)
    sections: dict[str, list[str]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The same whatever its tag, line endings and blank lines."""
        return "\n".join([f"## {self.title}", *filter(None, self.lines)])

    @property
    def key(self) -> str:
        return digest(self.text)

    def missing(self) -> list[str]:
        return [name for name in REQUIRED if not any(self.sections.get(name, ()))]

    def unchanged(self, changed: Collection[str]) -> list[str]:
        """The files that it lists and the change does not have."""
        paths = {path.lower() for path in changed}

        def is_changed(name: str) -> bool:
            name = name.lower().rstrip("/")
            ends = (
                name.endswith("/" + path) if name[:1] in "/~" or name[1:2] == ":" else path.endswith("/" + name)
                for path in paths
            )
            return (
                name in paths
                or any(ends)
                or any(fnmatchcase(path, name) or path.startswith(name + "/") for path in paths)
            )

        spaced = [path for path in changed if " " in path or "," in path]
        return [name for name in _listed(self.sections.get("Changed Files", []), spaced) if not is_changed(name)]


def read_items(text: str, tags: Sequence[str]) -> list[Item]:
    items: list[Item] = []
    item, section, fence = None, None, ""
    for number, raw in enumerate(text.splitlines()):
        line = valid_unicode(raw.rstrip())
        fenced, mark = bool(fence), FENCE.match(line)
        if mark:
            fence = mark[1] if not fence else "" if mark[1].startswith(fence) else fence
        labels = ((name, label.fullmatch(line.replace("\xa0", " "))) for name, label in LABELS.items() if not fenced)
        name, label = next((pair for pair in labels if pair[1]), ("", None))
        if not fenced and not label and (heading := HEADING.match(line)):
            tag = next((tag for tag in tags if tag.lower() in heading[1].lower()), None)
            item, section = tag and Item(tag, " ".join(_without(tag, heading[1], "").split()), number), None
            items += [item] if item else []
        elif item:
            item.lines.append(line)
            if label:
                section = item.sections.setdefault(name, [])
                section.append((label[1] or "").strip())
            elif not fenced and line.startswith("###"):
                section = None if any(section or ()) and not line.startswith("####") else section
            elif section is not None and not mark and line.strip("-*_ "):
                section.append(line)
    return items


def retag(text: str, tags: Sequence[str], wanted: Callable[[Item], str]) -> str:
    """Changes nothing but tags."""
    lines = text.splitlines(keepends=True)
    for item in read_items(text, tags):
        if (tag := wanted(item)) != item.tag:
            lines[item.line] = _without(item.tag, lines[item.line], tag)
    return "".join(lines)


def _without(tag: str, text: str, replacement: str) -> str:
    return re.sub(re.escape(tag), lambda _: replacement, text, count=1, flags=re.IGNORECASE)


def _listed(lines: list[str], spaced: list[str]) -> Iterator[str]:
    """Each entry's first run of paths. What follows it, on its line or indented below, is explanation."""
    entry_indent = None
    for line in filter(None, lines):
        indent, text = len(line) - len(line.lstrip()), BULLET.sub("", line)
        if entry_indent is not None and indent > entry_indent:
            continue
        for path in spaced:
            text = text if f"`{path}`" in text else text.replace(path, f"`{path}`")
        words = [
            word for found in WORD.finditer(text) if (word := _plain(found[1] or found[2] or "")) not in ("", "and")
        ]
        names = list(takewhile(LIKE_A_PATH.fullmatch, dropwhile(lambda word: not LIKE_A_PATH.fullmatch(word), words)))
        alone = len(words) == 1 and text != line and not text.rstrip("*").endswith(":")  # such as `- Makefile`
        entry_indent = indent if names and not names[0].endswith("/") else None
        yield from words if alone else names


def _plain(word: str) -> str:
    word = re.sub(r"^(\*\*|\[|[\"'])|(\*\*|[\"'])?(:\d+(-\d+)?)?[;:.]?$", "", word.strip())
    return word.replace("\\", "/").removeprefix("./")
