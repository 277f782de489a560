"""The phrases and groupings that every format shares."""

from collections.abc import Iterator

from lanes.config.messages import say
from lanes.result import Finding, Lane, Review


def subtitle(review: Review) -> str:
    return " · ".join((review.role, say(review.locale, "round", number=review.round), review.mode))


def scope(review: Review) -> str:
    return f"{review.change.target} · {say(review.locale, 'files', count=len(review.change.files))}"


def tally(review: Review) -> str:
    rounds = [finding.round for finding in review.findings if finding.state == "open"]
    new, fixed = rounds.count(review.round), sum(finding.state == "fixed" for finding in review.findings)
    return say(review.locale, "tally", new=new, open=len(rounds) - new, fixed=fixed)


def open_defects(review: Review) -> Iterator[tuple[Finding, Finding | None]]:
    """Each open finding with its twin, if it has one. The graver of the two leads."""
    waiting = {finding.id: finding for finding in review.findings if finding.state == "open"}
    while waiting:
        lead = waiting.pop(next(iter(waiting)))
        yield lead, waiting.pop(lead.folded_with or "", None)


def marks(review: Review, finding: Finding) -> list[str]:
    keys = [
        "mark_new" if finding.round == review.round else "mark_carried",
        "raised_by",
        f"standing_{finding.standing}",
    ]
    keys += ["mark_late"] * finding.late + ["mark_unverified"] * bool(
        finding.file and finding.location == "unverified"
    )
    return [
        say(review.locale, key, number=finding.round, lanes=" + ".join(finding.raised_by)) for key in keys
    ]


def lane_facts(review: Review, lane: Lane) -> list[str]:
    """What ran, and what it cost."""
    facts = [f"{lane.model} / {lane.effort}", *filter(None, (lane.transport, lane.login))]
    if lane.reused:
        return [*facts, say(review.locale, "reused")]
    facts.append(f"{lane.seconds:.1f} s")
    if lane.usage.input_tokens is not None:
        facts.append(
            say(review.locale, "tokens", input=lane.usage.input_tokens, output=lane.usage.output_tokens or 0)
        )
    return facts


def next_steps(review: Review) -> list[str]:
    return list(dict.fromkeys(step for lane in review.lanes for step in lane.next_steps))
