"""The pytest plugin. Every project that installs agent-turn loads it, so it imports nothing of ours."""

from types import ModuleType

import pytest


@pytest.fixture
def agent_turn() -> ModuleType:
    """`lanes.testing`: scripted lanes, record loaders and assertions."""
    from lanes import testing

    return testing
