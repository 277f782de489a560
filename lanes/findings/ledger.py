"""A session's findings, and the rules by which they open and close."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import count

from lanes.files import digest
from lanes.findings.fold import likeness
from lanes.findings.locate import Locator, Place
from lanes.findings.reply import Raised, Reply, Ruled
from lanes.findings.verdict import FOLLOWS, STRICTNESS
from lanes.result import WEIGHT, Finding, Ruling, Severity

BY_CODE = "agent-turn"
Reviewed = Callable[[Place], bool]
"""Whether a lane had already reviewed these lines, unchanged since."""


def finding_id(*parts: object) -> str:
    return "F-" + digest(*parts)[:6]


def objection(severity: Severity, code: str, title: str, body: str, cure: str) -> Finding:
    """A finding raised by code. It is computed anew each round, so no ledger holds it."""
    return Finding(finding_id(BY_CODE, title), severity, code, title, body, cure, [BY_CODE], 0)


@dataclass
class Ledger:
    findings: dict[str, Finding]
    round: int
    locator: Locator
    raised_now: set[str] = field(default_factory=set)

    def open(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.state == "open"]

    def carry_over(
        self, lanes: Collection[str], blob_of: Callable[[str], str | None], new_base: bool
    ) -> None:
        """Bring the last round's findings to this round's tree and lanes."""
        for finding in list(self.findings.values()):
            settled = new_base and not finding.counts and finding.file not in self.locator.change.files
            if settled or finding.state in ("fixed", "withdrawn"):
                del self.findings[finding.id]
                continue
            if not set(finding.owners) <= set(lanes):
                finding.owners = list(lanes)
            if finding.state == "waived" and not self._waiver_holds(finding, blob_of):
                finding.state, finding.waiver = "open", None
            self._follow(finding)

    def apply(self, lane: str, reply: Reply, listed: Collection[str], reviewed: Reviewed) -> None:
        """Only the findings that were `listed` in the lane's prompt can be ruled on."""
        # Of two rulings on one finding, the one that keeps it open is applied.
        for_keeping = sorted(
            reply["rulings"],
            key=lambda r: (r["stance"] not in ("fixed", "withdrawn"), r["stance"] == "confirm"),
        )
        rulings = {ruled["id"].strip().lower(): ruled for ruled in for_keeping}
        for name in listed:
            if ruled := rulings.get(name.lower()):
                self._rule(lane, self.findings[name], ruled, reviewed)
        for raised in reply["findings"]:
            self._raise(lane, raised, reviewed)
        owned = [FOLLOWS[finding.severity] for finding in self.findings.values() if lane in finding.owners]
        if STRICTNESS.index(reply["verdict"]) > max(map(STRICTNESS.index, owned), default=0):
            self._raise(lane, _from_summary(reply), reviewed)

    def _rule(self, lane: str, finding: Finding, ruled: Ruled, reviewed: Reviewed) -> None:
        stance = ruled["stance"]
        place = self.locator.locate(
            {
                "file": ruled.get("file") or finding.file,
                "line_start": ruled.get("line_start"),
                "quote": ruled.get("quote"),
            }
        )
        if place.location == "unverified" and not ruled.get("file"):
            place = self.locator.locate(ruled)
        if stance == "refute" and place.location == "unverified":
            stance = "unsure"
        ruling = Ruling(
            lane, self.round, stance, ruled["reason"], place.file, place.line_start, ruled.get("quote")
        )
        finding.rulings = [*(old for old in finding.rulings if old.lane != lane), ruling]
        if stance == "confirm":
            finding.late = finding.late and reviewed(
                Place(finding.file, finding.line_start, finding.line_end)
            )
            finding.owners = list(dict.fromkeys([*finding.owners, lane]))
            finding.state = "open"
        elif stance in ("fixed", "withdrawn") and lane in finding.owners:
            finding.owners.remove(lane)
            if not finding.owners:
                finding.state = stance

    def _raise(self, lane: str, raised: Raised, reviewed: Reviewed) -> None:
        place = self.locator.locate(raised)
        quote = raised.get("quote") or None
        doubtful = quote and place.location == "unverified"
        finding = Finding(
            id="",
            severity=raised["severity"],
            code=raised["code"],
            title=raised["title"],
            body=raised["body"],
            recommendation=raised["recommendation"],
            raised_by=[lane],
            round=self.round,
            quote=quote,
            owners=[lane],
            late=raised["severity"] == "warning" and not doubtful and reviewed(place),
        )
        _move(finding, place)
        finding.id = self._id_for(finding)
        if earlier := self.findings.get(finding.id):
            _continue(finding, earlier)
        self.findings[finding.id] = finding
        self.raised_now.add(finding.id)

    def _id_for(self, new: Finding) -> str:
        """The same words get the same id in every round, and a waived finding may be reworded."""
        for old in self.findings.values():
            reworded = old.waiver and old.raised_by == new.raised_by and old.quote == new.quote
            if reworded and old.id not in self.raised_now and likeness(old, new):
                return old.id
        for occurrence in count():
            name = finding_id(*_identity(new), occurrence)
            taken = self.findings.get(name)
            if not taken or (_identity(taken) == _identity(new) and self._is_repeat(taken, new)):
                return name
        raise AssertionError

    def _is_repeat(self, old: Finding, new: Finding) -> bool:
        if old.id in self.raised_now:
            return (old.line_start, old.body) == (new.line_start, new.body)
        # The same line of code can stand twice in a file; a known one has been followed to its place.
        return old.location == "unverified" or new.location == "unverified" or not _apart(old, new)

    def _follow(self, finding: Finding) -> None:
        if finding.location != "unverified" and finding.file:
            renamed = (
                file.path for file in self.locator.change.files.values() if file.old_path == finding.file
            )
            file = next(renamed, finding.file)
            place = self.locator.locate(
                {
                    "file": file,
                    "line_start": finding.line_start,
                    "line_end": finding.line_end,
                    "quote": finding.quote,
                }
            )
            if place.location == "moved" and place.file == file and not place.removed:
                finding.file, finding.excerpt = file, place.excerpt
                finding.line_start, finding.line_end = place.line_start, place.line_end

    def _waiver_holds(self, finding: Finding, blob_of: Callable[[str], str | None]) -> bool:
        assert finding.waiver
        if finding.waiver.tree == self.locator.change.tree:
            return True
        if finding.location != "unverified" and self.locator.stands(finding.file, finding.quote or ""):
            return True
        return bool(finding.file and finding.waiver.blob and blob_of(finding.file) == finding.waiver.blob)


def _identity(finding: Finding) -> tuple[object, ...]:
    texts = (" ".join(text.lower().split()) for text in (finding.title, finding.quote or ""))
    return finding.raised_by[0], finding.file, *texts


def _apart(one: Finding, other: Finding) -> bool:
    return (one.line_start or 0) > (other.line_end or 0) or (other.line_start or 0) > (one.line_end or 0)


def _move(finding: Finding, place: Place) -> None:
    finding.file, finding.line_start, finding.line_end = place.file, place.line_start, place.line_end
    finding.location, finding.excerpt = place.location, place.excerpt


def _continue(finding: Finding, earlier: Finding) -> None:
    """Raising a finding again never weakens it."""
    finding.round, finding.dispute = earlier.round, earlier.dispute
    finding.owners = list(dict.fromkeys(earlier.owners + finding.owners))
    finding.rulings = [ruling for ruling in earlier.rulings if ruling.lane != finding.raised_by[0]]
    if earlier.waiver and WEIGHT[finding.severity] <= WEIGHT[earlier.waiver.severity]:
        finding.state, finding.waiver = "waived", earlier.waiver
    finding.severity = max(finding.severity, earlier.severity, key=WEIGHT.__getitem__)
    finding.late = (
        finding.late and finding.severity == "warning" and (earlier.late or earlier.severity == "info")
    )


def _from_summary(reply: Reply) -> Raised:
    """A rejection that no finding explains still needs an id, to be disputed or waived."""
    severity: Severity = "blocker" if reply["verdict"] == "blocked" else "warning"
    words = reply["summary"].split()
    title = (
        " ".join(words[:16]) + "…" * (len(words) > 16)
        or f"The lane answered {reply['verdict']} without a reason"
    )
    cure = " ".join(reply["next_steps"])
    return {
        "severity": severity,
        "code": "other",
        "title": title,
        "body": reply["summary"],
        "recommendation": cure,
    }
