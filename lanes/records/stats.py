"""What each lane has added and cost, counted from the events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lanes.findings.verdict import STRICTNESS
from lanes.result import Usage

Event = dict[str, Any]


@dataclass
class LaneStats:
    name: str
    model: str
    effort: str
    stricter: int = 0
    """Of the compared rounds, those in which its verdict was the stricter."""
    raised: int = 0
    confirmed: int = 0
    refuted: int = 0
    author_disputed: int = 0
    alone: int = 0
    """The findings that the other lane did not raise too."""
    alone_by_severity: Counter[str] = field(default_factory=Counter)
    alone_by_state: Counter[str] = field(default_factory=Counter)
    errors: int = 0
    calls_saved: int = 0
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)


@dataclass
class Pairing:
    """The rounds of one role and mode, with the same models and efforts."""

    role: str
    mode: str
    lanes: list[LaneStats]
    rounds: int = 0
    compared: int = 0
    """The rounds in which both lanes answered, and not both from saved replies."""
    agreed: int = 0


@dataclass(slots=True)
class Fate:
    """A finding, as of the last event that names it."""

    lane: LaneStats
    severity: str = ""
    standing: str = ""
    state: str = ""
    compared: bool = False
    shared: bool = False
    author_disputed: bool = False


class Tally:
    def __init__(self) -> None:
        self.pairings: dict[tuple[object, ...], Pairing] = {}
        self.fates: dict[str, Fate] = {}
        self.turns: dict[str, Event] = {}

    def add(self, event: Event) -> None:
        kind = event["event"]
        if kind == "agent-turn":
            self.turns[event["lane"]["name"]] = event
        elif kind == "dual-lane-final":
            turns, self.turns = self.turns, {}
            if event["lanes"]:  # else a check failed, and no lane ran
                self._round(event, [turns[lane["name"]] for lane in event["lanes"]])
        elif kind == "waive":
            self.fates[event["id"]].state = "waived"
        elif kind == "dispute":
            self.fates[event["id"]].author_disputed = True

    def _round(self, final: Event, turns: list[Event]) -> None:
        seats = [(turn["lane"]["name"], turn["lane"]["model"], turn["lane"]["effort"]) for turn in turns]
        if not (pairing := self.pairings.get(key := (final["role"], final["mode"], *seats))):
            pairing = self.pairings[key] = Pairing(final["role"], final["mode"], [LaneStats(*s) for s in seats])
        pairing.rounds += 1
        for lane, turn in zip(pairing.lanes, turns, strict=True):
            lane.errors += turn["verdict"] == "error"
            lane.calls_saved += turn["reused"]
            lane.seconds += turn["seconds"]
            lane.usage.add(Usage(**turn["usage"]))
        ranks = [STRICTNESS.index(turn["verdict"]) for turn in turns if turn["verdict"] != "error"]
        if len(ranks) == 2 and not (turns[0]["reused"] and turns[1]["reused"]):
            pairing.compared += 1
            pairing.agreed += ranks[0] == ranks[1]
            pairing.lanes[ranks[1] > ranks[0]].stricter += ranks[0] != ranks[1]
        by_name = {lane.name: lane for lane in pairing.lanes}
        for finding in final["findings"]:
            name = finding["id"]
            if name not in self.fates and (raiser := by_name.get(finding["raised_by"][0])):
                self.fates[name] = Fate(raiser)
            if fate := self.fates.get(name):
                fate.severity, fate.state = finding["severity"], finding["state"]
                fate.compared |= len(ranks) == len(turns)
                # Closing a finding drops its twin and replaces the rulings on it, so these two are kept.
                fate.shared |= len(finding["raised_by"]) > 1
                if finding["standing"] != "unexamined":
                    fate.standing = finding["standing"]


def summarise(events: Iterable[Event]) -> list[Pairing]:
    tally = Tally()
    for event in events:
        try:
            tally.add(event)
        except (LookupError, TypeError, ValueError):  # not ours, or the rest of its round was lost
            continue
    for fate in tally.fates.values():
        lane = fate.lane
        lane.raised += 1
        lane.confirmed += fate.standing == "confirmed"
        lane.refuted += fate.standing == "disputed"
        lane.author_disputed += fate.author_disputed
        if fate.compared and not fate.shared:
            lane.alone += 1
            lane.alone_by_severity[fate.severity] += 1
            lane.alone_by_state[fate.state] += 1
    return sorted(tally.pairings.values(), key=lambda pairing: -pairing.rounds)
