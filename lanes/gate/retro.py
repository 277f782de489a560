"""The retrospective: after approval, one conversation's shell and subagents wait for the user to sign."""

from contextlib import suppress
from pathlib import Path

from lanes import files
from lanes.gate.state import Gate


def hold(gate: Gate, conversation: str, asked: str = "") -> None:
    """`asked` is the tool call for which the host was told to ask the user."""
    files.write_json(_file(gate, conversation), asked)


def is_held(gate: Gate, conversation: str) -> bool:
    return _file(gate, conversation).exists()


def confirm(gate: Gate, conversation: str, tool_call: str) -> bool:
    """A call that we had the host ask about has run, so the user said yes."""
    if files.read_json(_file(gate, conversation)) != tool_call or not tool_call:
        return False
    release(gate, [_file(gate, conversation)])
    return True


def release(gate: Gate, holds: list[Path]) -> None:
    for path in holds:
        gate.record("retrospective", f"signed for conversation {path.stem}")
        path.unlink(missing_ok=True)
    with suppress(OSError):  # without the folder, hooks take their quick path
        (gate.folder / "retro").rmdir()


def holds(gate: Gate) -> list[Path]:
    return list(gate.folder.glob("retro/*.json"))


def _file(gate: Gate, conversation: str) -> Path:
    return gate.folder / "retro" / f"{files.digest(ascii(conversation))}.json"
