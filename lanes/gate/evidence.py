"""The watch file: the items in which an author states a claim and its evidence. Pure functions."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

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
        rf"(?:[#*_>+-]|\d+[.)]|\s){{0,12}}(?:{pattern})[*_ ]{{0,4}}(?:[:\uff1a][*_]{{0,2}}(.*)|#*)",
        re.IGNORECASE,
    )
    for name, pattern in SECTIONS.items()
}
HEADING = re.compile(r"\ufeff? {0,3}##(?!#)(.*)")
FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s+)?")
EXPLANATION = re.compile(r"\s[-\u2013\u2014#(|]|:\s|\t")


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
            return name in paths or any(
                fnmatchcase(path, name) or path.startswith(name + "/") for path in paths
            )

        entries = _entries(self.sections.get("Changed Files", []))
        return [readings[0] for readings in entries if not any(map(is_changed, readings))]


def read_items(text: str, tags: Sequence[str]) -> list[Item]:
    items: list[Item] = []
    item, section, fence = None, None, ""
    for number, raw in enumerate(text.splitlines()):
        line = valid_unicode(raw.rstrip())
        fenced, mark = bool(fence), FENCE.match(line)
        if mark:
            fence = mark[1] if not fence else "" if mark[1].startswith(fence) else fence
        labels = (
            (name, label.fullmatch(line.replace("\xa0", " "))) for name, label in LABELS.items() if not fenced
        )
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
                section.append(line.strip())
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


def _entries(lines: list[str]) -> Iterator[list[str]]:
    """Each listed file, as the ways in which its entry can be read: a name may hold a space or a comma."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if (
            not line.strip("|-: ")
            or line.endswith(":")
            or (line[0] == "|" and following and not following.strip("|-: "))
        ):
            continue
        entry = BULLET.sub("", line).lstrip("| ")
        head = EXPLANATION.split(entry, 1)[0]
        quoted = re.findall(r"`([^`]+)`", head) or re.findall(r"^`([^`]+)`", entry)
        for name in quoted or head.split(","):
            if name.strip():
                readings = [name] if quoted else [name, name.split()[0], name.split()[-1], head, entry]
                yield [_plain(reading) for reading in readings]


def _plain(name: str) -> str:
    name = re.sub(
        r"^\[([^\]]+)\]\(.*\)$|^\*\*([^*/]+[^*]*)\*\*$", lambda found: found[1] or found[2], name.strip()
    )
    return re.sub(r"(:\d+(-\d+)?|[,;:])$", "", name.strip("\"'")).replace("\\", "/").removeprefix("./")
