"""The watch file's tags and the respond file. Both show the gate's state, and neither decides anything."""

import re
from collections.abc import Collection
from pathlib import Path

from lanes import files
from lanes.errors import UsageError
from lanes.gate.evidence import Item, read_items, retag
from lanes.gate.state import Gate, State
from lanes.text import mask, one_line, size

WATCH_LIMIT = 2_000_000
PLANNED_STEPS = 5
SIGNATURE, REPLACED = "<!-- agent-turn -->", "replaced"
OPEN_BOX = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)])[ \t]+\[ \][ \t]+(.+)", re.MULTILINE)


def items(gate: Gate) -> list[Item]:
    return read_items(_read(gate, gate.pin["watch"]), gate.pin["tags"])


def submitted(gate: Gate, state: State) -> list[Item]:
    """The items that await the tree's verdict."""
    trigger = gate.pin["tags"][0]
    return [
        item
        for item in items(gate)
        if item.tag == trigger or (item.title in state.open_items and item.key not in state.approved_items)
    ]


def has_stray_trigger(gate: Gate) -> bool:
    """The trigger tag at the start of a line, or in a heading, that is no item's."""
    tag = re.escape(gate.pin["tags"][0])
    return bool(re.search(rf"^(\W{{0,8}}?|#.*)(?<!`){tag}", _read(gate, gate.pin["watch"]), re.I | re.M))


def refresh(gate: Gate, state: State, answered: Collection[str] = ()) -> None:
    """`answered` holds the keys of the items whose trigger tag an audit has just dealt with."""
    trigger, approved, rejected = tags = gate.pin["tags"]
    watch, respond = gate.place.views
    committed = gate.repo.ask("cat-file", "blob", f"{state.baseline}:{watch}") or ""
    history = {item.key for item in read_items(committed, tags) if item.tag == approved}

    def wanted(item: Item) -> str:
        key = item.key
        if item.tag == trigger and key not in answered:
            return str(trigger)
        return str(approved if key in state.approved_items or (key in history and item.tag == approved) else rejected)

    text = _read(gate, watch)
    if (moved := retag(text, tags, wanted)) != text and _read(gate, watch) == text:
        files.write(_path(gate, watch), moved.encode(errors="surrogateescape"))
    earlier = _read(gate, respond)
    if text or gate.pin["planning"] or SIGNATURE in earlier:
        page = _respond(gate, state)
        if earlier.strip() and SIGNATURE not in earlier:  # somebody's own file
            files.write(
                gate.folder / REPLACED / f"{files.digest(ascii(earlier))}.md", earlier.encode(errors="surrogateescape")
            )
        if (gate.folder / REPLACED).exists():
            page += "\n" + gate.say("respond_replaced", folder=gate.reports.ref(gate.folder / REPLACED)) + "\n"
        files.write(_path(gate, respond), mask(page))
    stamps = gate.place.stamps()
    if any(item.tag == trigger for item in items(gate)):  # whether it has started an audit is the hook's to say
        stamps[:1] = gate.place.seen()[:1] or ["-"]
    gate.place.remember(stamps)


def _respond(gate: Gate, state: State) -> str:
    _, approved, rejected = gate.pin["tags"]
    last = state.last or {"verdict": None, "tree": "", "problem": "", "findings": [], "next_steps": [], "items": []}
    tag = {None: "", "error": "UNREVIEWED", "approved": approved}.get(last["verdict"], rejected)
    verdict = f"{tag} {last['verdict']} ({last['tree'][:12]})" if tag else gate.say("respond_no_review")
    findings = last["findings"]
    planned = [step for name in gate.pin["planning"] for step in OPEN_BOX.findall(_read(gate, name))[:PLANNED_STEPS]]
    sections = {
        "respond_verdict": [verdict, _inert(last["problem"])],
        "respond_items": [f"{tag} {_inert(title)}" for title in last["items"]],
        "respond_codes": [
            f"`{f['code']}` [{f['severity']}] {f['id']}: {_inert(f['title'])}. {_inert(f['body'])}" for f in findings
        ],
        "respond_locations": [f"{f['id']}: {_code(f['place'])}" for f in findings if f["place"]],
        "next_steps": [
            _inert(step) for step in [*(f["recommendation"] for f in findings), *last["next_steps"], *planned]
        ],
    }
    lines = [SIGNATURE, f"# {gate.say('respond_title')}", "", gate.say("respond_note")]
    for key, entries in sections.items():
        if shown := [f"- {entry}" for entry in dict.fromkeys(entries) if entry]:
            lines += ["", f"## {gate.say(key)}", "", *shown]
    return "\n".join(lines) + "\n"


def _inert(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>]", lambda found: "\\" + found[0], one_line(mask(text)))


def _code(text: str) -> str:
    return "`" + one_line(text).replace("`", "'") + "`"


def _path(gate: Gate, name: str) -> Path:
    if (path := gate.root / name).resolve() != path:
        raise UsageError(f"{name} leads through a link. Make it a plain file, or name another in [gate].")
    return path


def _read(gate: Gate, name: str) -> str:
    """Byte for byte reversible, so that moving a tag changes nothing else."""
    if not (gate.root / name).is_file():
        return ""
    if _path(gate, name).stat().st_size > WATCH_LIMIT:
        raise UsageError(f"{name} is larger than {size(WATCH_LIMIT)}. Move its old items elsewhere.")
    return _path(gate, name).read_bytes().decode(errors="surrogateescape")
