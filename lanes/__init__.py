"""Dual-lane adversarial review by Claude Code and Codex: `from lanes import review`."""

__version__ = "0.1.0"
__all__ = ["AgentTurnError", "Finding", "Lane", "NothingToReview", "Review", "UsageError", "review"]
LANE_MARKER = "AGENT_TURN_INSIDE_LANE"
"""Set for the CLIs that we start, so that neither a hook nor a review starts inside a review."""

# Every hook imports this package, so it imports nothing, not even `typing`, until a name is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from lanes.api import review
    from lanes.errors import AgentTurnError, NothingToReview, UsageError
    from lanes.result import Finding, Lane, Review
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'lanes' has no attribute {name!r}")
        from importlib import import_module

        module = {"review": "api", "Finding": "result", "Lane": "result", "Review": "result"}
        return getattr(import_module(f"lanes.{module.get(name, 'errors')}"), name)
