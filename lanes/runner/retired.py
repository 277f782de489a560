"""Remembering for a day that a provider refused a bundled model, so that the next runs do not start with a refusal."""

import time
from contextlib import suppress
from pathlib import Path

from lanes.change.pool import cache_folder
from lanes.config.matrix import LaneConfig
from lanes.files import digest

SECONDS_REMEMBERED = 24 * 60 * 60


class Retirement:
    """An empty file in the cache, dated by the refusal. A cache that cannot be used only costs that refusal again."""

    def __init__(self, config: LaneConfig, account: str | None):
        self.path: Path | None = None
        # A model that the user named has no successor, and a scripted lane has no account.
        if config.successor and account:
            name = digest(config.agent, config.model, config.successor, account)
            self.path = cache_folder() / "retired" / name

    def is_remembered(self) -> bool:
        return bool(self.path and _is_recent(self.path))

    def remember(self) -> None:
        if not self.path:
            return
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch()
            for other in self.path.parent.iterdir():
                if other != self.path and not _is_recent(other):
                    other.unlink()

    def forget(self) -> None:
        if self.path:
            with suppress(OSError):
                self.path.unlink()


def _is_recent(path: Path) -> bool:
    try:
        return abs(time.time() - path.stat().st_mtime) < SECONDS_REMEMBERED
    except OSError:
        return False
