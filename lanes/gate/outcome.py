"""What an audit found, and how the agent and the person are told."""

from dataclasses import dataclass, field

from lanes.gate.state import Gate
from lanes.prompt import fence
from lanes.render import words
from lanes.result import Finding, Review
from lanes.text import mask, one_line, printable

MESSAGE_SIZE = 8000  # Claude Code moves a longer one into a file


@dataclass
class Outcome:
    verdict: str
    tree: str = ""
    blocks: bool = False
    """Whether valid open findings stand. An outage alone is no rejection."""
    problem: str = ""
    findings: list[dict[str, str]] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, review: Review) -> "Outcome":
        failed = {lane.name for lane in review.lanes if lane.error}
        counting = [finding for finding in review.findings if finding.counts]
        # A lane that is down cannot see that its earlier finding was fixed.
        valid = [f for f in counting if f.round == review.round or not failed or set(f.owners) - failed]
        return cls(
            verdict=review.verdict,
            tree=review.change.tree,
            blocks=bool(valid),
            problem=" ".join(
                f"{lane.name}: {lane.error.kind}: {lane.error.message}" for lane in review.lanes if lane.error
            ),
            findings=[brief(finding) for finding in counting],
            next_steps=words.next_steps(review),
            notices=review.notices,
        )

    @classmethod
    def failed(cls, problem: str) -> "Outcome":
        return cls("error", problem=mask(problem))

    def report(self, gate: Gate) -> str:
        if self.verdict == "approved":
            return gate.say("approved", tree=self.tree[:12])
        if not self.blocks:
            return gate.say("unreviewed", problem=one_line(self.problem))
        lines = [
            gate.say("rejected"),
            listing(gate, self.findings),
            one_line(self.problem),
            gate.say("way_out_agent"),
        ]
        return "\n".join(filter(None, lines))


def brief(finding: Finding) -> dict[str, str]:
    keys = ("id", "severity", "code", "place", "title", "body", "recommendation")
    return {key: getattr(finding, key) for key in keys}


def listing(gate: Gate, findings: list[dict[str, str]]) -> str:
    """Fenced: these are one model's words, on their way into another's prompt."""
    entries: list[str] = []
    for finding in findings:
        head = "{id} [{severity}] {code} {place}: {title}".format(**finding)
        cure = f"{gate.say('cure')}: {one_line(finding['recommendation'], 600)}"
        entry = f"{one_line(head, 400)}\n{_middle_cut(printable(finding['body']))}\n{cure}\n"
        if entries and sum(map(len, entries)) + len(entry) > MESSAGE_SIZE:
            entries.append(gate.say("more", count=len(findings) - len(entries)) + ": agent-turn show")
            break
        entries.append(entry)
    return fence("FINDINGS", "\n".join(entries))


def _middle_cut(text: str) -> str:
    return text if len(text) <= 2400 else f"{text[:800]}\n…\n{text[-1600:]}"
