"""Finding past rounds in the records."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lanes import files
from lanes.errors import UsageError
from lanes.records import events
from lanes.records.reports import EVENTS, REGISTRY, Reports, folder_name
from lanes.result import Review


def stored_round(reports: Reports, task: str | None, session: str | None, number: int | None) -> Review:
    """By default the latest. An earlier one never stands in for it: that could read as an approval."""
    wanted = _wanted(task, session)
    sessions = files.read_json(reports.path(REGISTRY), {}).get("sessions", {}).values()
    if not (matching := [entry for entry in sessions if wanted <= _names(entry)]):
        cure = "`agent-turn log` lists the rounds" if sessions else "Run `agent-turn` first, or give --reports-dir"
        raise UsageError(f"{reports.ref(reports.folder)} holds no {'such ' * bool(sessions)}review. {cure}.")
    latest = max(matching, key=lambda entry: entry["heartbeat"])
    where, number = (latest["task"], latest["session"]), number or latest["round"]
    if review := reports.load(*where, number):
        return review
    problem = "is still running, or was killed" if number in reports.rounds(*where) else "is not on record"
    cure = "`agent-turn log` lists the finished ones, for --round"
    raise UsageError(f"Round {number} of {'/'.join(where)} {problem}. {cure}.")


def finished_rounds(reports: Reports, task: str | None, session: str | None) -> Iterator[dict[str, Any]]:
    """The oldest first."""
    wanted = _wanted(task, session)
    for event in events.read(reports.path(EVENTS)):
        with suppress(KeyError, TypeError):  # a line that is not ours
            if event["event"] == "dual-lane-final" and wanted <= _names(event):
                yield {
                    "time": str(event["ts"]),
                    **{key: event[key] for key in ("task", "session", "round", "role", "mode", "verdict")},
                    "lanes": {lane["name"]: lane["verdict"] for lane in event["lanes"]},
                    "open": sum(finding["state"] == "open" for finding in event["findings"]),
                    "result": event["result"],
                }


def _wanted(task: str | None, session: str | None) -> set[tuple[str, str]]:
    return {(key, folder_name(name.strip())) for key, name in (("task", task), ("session", session)) if name}


def _names(entry: dict[str, Any]) -> set[tuple[str, str]]:
    return {("task", entry["task"]), ("session", entry["session"])}
