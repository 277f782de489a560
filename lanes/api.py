"""`review()`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Unpack

from lanes.errors import UsageError
from lanes.files import explained
from lanes.options import Options
from lanes.result import Review
from lanes.runner.prepare import prepare

if TYPE_CHECKING:
    from lanes.agents.base import Agent


def review(
    role: str | None = None,
    task: str | None = None,
    *,
    agents: "Mapping[str, Agent] | None" = None,
    **options: Unpack[Options],
) -> Review:
    """Review a change, as the command does, and print nothing.

    `role` is `reviewer` unless the configuration names another. A lane's failure is the verdict `error`;
    what makes the command exit 2 raises `UsageError`. `agents` stands in for the CLIs: see `lanes.testing`.
    """
    if unknown := set(options) - set(Options.__annotations__):
        raise UsageError(f"review() has no option {min(unknown)!r}. It has {', '.join(Options.__annotations__)}.")
    try:
        plan = prepare(role, task, options)
        if agents:
            if missing := {seat.agent for seat in plan.seats.values()} - set(agents):
                raise UsageError(f"`agents` has no {min(missing)!r}. `lanes.testing.scripted()` gives both.")
            plan.realm, plan.session = "scripted", f"scripted-{plan.session}"
        from lanes.runner.run import nothing_to_review, run  # `prepare` imported it while git worked

        if plan.is_empty:
            return nothing_to_review(plan, options.get("allow_empty", False))
        return run(plan, agents=agents)
    except OSError as error:
        raise explained(error) from error
