"""How a caller hears of a round as it goes."""

from lanes.result import Lane


class Watcher:
    """Ignores everything. Its methods are called from the lanes' threads."""

    listens = False
    """Whether `said` is wanted."""

    def working(self, lane: Lane, step: str) -> None:
        """A call starts."""

    def said(self, lane: Lane, message: str) -> None:
        """The model wrote something, or used a tool."""

    def finished(self, lane: Lane) -> None:
        """The lane has nothing more to do for now."""

    def waiting(self, reason: str) -> None:
        """Something other than a lane takes time."""
