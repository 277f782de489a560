"""The errors that a caller sees. Each message holds the cause and the cure."""


class AgentTurnError(Exception):
    """The review could not be run or recorded."""

    exit_code = 3


class UsageError(AgentTurnError):
    """The options, the configuration or the repository's state are wrong."""

    exit_code = 2


class NothingToReview(UsageError):
    """The change is empty."""
