"""Policy, settings and matrix together, as one review uses them or the gate pins them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lanes.config.matrix import Row, load_matrix
from lanes.config.policy import FOLDER, Policy
from lanes.config.settings import Settings
from lanes.config.sources import file_layers, load_settings


@dataclass(frozen=True)
class Setup:
    policy: Policy
    settings: Settings
    matrix: list[Row]
    notices: list[str]

    @classmethod
    def load(cls, policy: Policy, flags: Mapping[str, Any]) -> "Setup":
        notices: list[str] = []
        layers = file_layers(policy, notices)
        notices += [f"{FOLDER}/{name} replaces no bundled file, and no prompt includes it." for name in policy.unused()]
        settings = load_settings(dict(flags), layers, policy.origin, notices)
        return cls(policy, settings, load_matrix(policy, layers, flags), notices)
