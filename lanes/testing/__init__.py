"""Test your roles and your use of agent-turn, without quota."""

from lanes.testing.asserts import (
    assert_challenged,
    assert_finding,
    assert_no_findings,
    assert_records_valid,
    assert_valid,
    assert_verdict,
    load_artifact,
    load_events,
)
from lanes.testing.scripted import Scripted, failure, finding, listed_ids, reply, ruling, scripted

__all__ = [
    "Scripted",
    "assert_challenged",
    "assert_finding",
    "assert_no_findings",
    "assert_records_valid",
    "assert_valid",
    "assert_verdict",
    "failure",
    "finding",
    "listed_ids",
    "load_artifact",
    "load_events",
    "reply",
    "ruling",
    "scripted",
]
