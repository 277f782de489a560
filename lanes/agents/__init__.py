"""The model CLIs, behind one Protocol. A new CLI is one module, and one entry here."""

from lanes.agents.base import Agent
from lanes.agents.claude import Claude
from lanes.agents.codex import CodexExec
from lanes.agents.companion import Companion, find_companion, obstacle
from lanes.config.matrix import Seat
from lanes.config.settings import Settings
from lanes.errors import UsageError


def connect(seat: Seat, settings: Settings, notices: list[str]) -> Agent:
    """Starts nothing yet."""
    if seat.agent == "claude":
        return Claude(settings)
    if settings.codex_transport == "exec":
        return CodexExec(settings)
    script = find_companion(settings)
    reason = obstacle(script, seat.effort, settings.auth)
    if settings.codex_transport == "auto" and reason:
        notices.append(f"Codex runs through `codex exec`: {reason}.")
        return CodexExec(settings)
    if reason and script and script.is_file():
        raise UsageError(f"The Codex companion cannot be used: {reason}. Use --codex exec.")
    return Companion(settings, script)
