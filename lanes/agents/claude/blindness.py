"""Noticing that a deny rule keeps Claude Code from its own checkout, where nothing is secret."""

import os
from pathlib import Path
from typing import Any

from lanes.agents.claude.deny_rules import lane_rules
from lanes.agents.deny import matches_everything
from lanes.agents.events import table, tables
from lanes.change.pool import checkouts_folder
from lanes.errors import UsageError
from lanes.text import one_line

CURE = "Narrow the rule, or set XDG_CACHE_HOME to a folder that it does not cover."


def foreseen() -> str | None:
    """The notice for a rule that covers every checkout, such as `Read(~/.cache/**)`."""
    checkouts = checkouts_folder()
    any_checkout = checkouts / "repository/0/tree"
    try:
        rules = list(lane_rules(any_checkout))
    except UsageError:
        return None  # A review refuses a broken settings file long before it calls a lane.
    for rule in rules:
        if matches_everything(rule.patterns(any_checkout)):
            return (
                f"The deny rule `{rule.text}` in {rule.file.name} covers the checkouts in {checkouts}, "
                f"so Claude Code sees the diff, and can open no file. {CURE}"
            )
    return None


def observed(result: dict[str, Any], checkout: Path) -> str | None:
    """The notice for a call that was refused a file of the checkout. Refusals outside it are our own doing."""
    checkout = checkout.resolve()
    for denial in tables(result.get("permission_denials")):
        if denial.get("tool_name") not in ("Read", "Grep"):
            continue
        arguments = table(denial.get("tool_input"))
        named = os.path.join(checkout, str(arguments.get("file_path") or arguments.get("path") or "."))
        if not os.path.exists(named):
            continue  # A file that the user withholds is denied too, but is not in the checkout.
        path = Path(named).resolve()
        if path.is_relative_to(checkout):
            name = one_line(path.relative_to(checkout).as_posix(), 200)
            return f"A deny rule kept Claude Code from reading `{name}` in its checkout, {checkout}. {CURE}"
    return None
