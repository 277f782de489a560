"""Policy, settings and matrix together, as one review uses them or the gate pins them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lanes.config.matrix import Role, Row, Seat, load_matrix
from lanes.config.policy import FOLDER, Policy
from lanes.config.settings import Settings, file_layers, load
from lanes.result import plain


@dataclass(frozen=True)
class Setup:
    policy: Policy
    settings: Settings
    matrix: list[Row]
    notices: tuple[str, ...] = ()

    @classmethod
    def load(cls, policy: Policy, flags: Mapping[str, Any]) -> "Setup":
        notices: list[str] = []
        layers = file_layers(policy, notices)
        notices += [f"{FOLDER}/{name} replaces no bundled file, and no prompt includes it." for name in policy.unused()]
        named = {key: value for key, value in flags.items() if key in Settings.model_fields}
        settings = load(named, layers, policy.origin)
        return cls(policy, settings, load_matrix(policy, layers, flags), tuple(notices))

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy.files,
            "settings": self.settings.model_dump(mode="json"),
            "matrix": [{"role": row.role.model_dump(), "seats": plain(row.seats)} for row in self.matrix],
        }

    @classmethod
    def from_dict(cls, pinned: Mapping[str, Any]) -> "Setup":
        rows = [Row(Role(**row["role"]), tuple(Seat(**s) for s in row["seats"])) for row in pinned["matrix"]]
        return cls(Policy(pinned["policy"], " as pinned"), Settings(**pinned["settings"]), rows)
