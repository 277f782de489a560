"""Codex's session files: the one place where `codex exec` shows that it compacted a conversation, and its quota."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from lanes.agents.base import LaneError
from lanes.agents.codex import config, limits
from lanes.agents.events import table
from lanes.result import Quota


@dataclass(frozen=True)
class Tally:
    completed_turns: int = 0
    compactions: int = 0
    quota: list[Quota] = field(default_factory=list)


def tally(conversation_id: str | None) -> Tally:
    records = _records(conversation_id) if conversation_id else []
    payloads = [table(record.get("payload")) for record in records]
    events = [payload.get("type") for payload in payloads]
    kinds = [record.get("type") for record in records]
    quota = limits.quotas(payload.get("rate_limits") for payload in payloads)
    return Tally(events.count("task_complete"), kinds.count("compacted"), quota)


def was_compacted(before: Tally, after: Tally) -> bool:
    """A file that does not show the end of this call's turn would not show its compaction either."""
    if after.completed_turns <= before.completed_turns:
        cause = "Codex's session file does not show whether the conversation was compacted, which drops the diff"
        cure = f"Check that Codex can write to {config.home() / 'sessions'}, and update agent-turn."
        raise LaneError("unavailable", cause, cure=cure)
    return after.compactions > before.compactions


def _records(conversation_id: str) -> list[dict[str, Any]]:
    """No record is returned if any is unreadable, since that one could be the compaction."""
    with suppress(OSError, ValueError):
        records = []
        for path in config.home().glob(f"sessions/*/*/*/rollout-*{conversation_id}*.jsonl"):
            records += [table(orjson.loads(line)) for line in path.read_bytes().splitlines()]
        return records
    return []
