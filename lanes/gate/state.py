"""One work tree's gate: what a person pinned, and what has been approved since."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from lanes import files
from lanes.change import freeze
from lanes.change.diff import changed_files
from lanes.change.git import Repo
from lanes.change.rules import Rules
from lanes.config.messages import say
from lanes.errors import AgentTurnError, UsageError
from lanes.hook import Place, find_place
from lanes.records.reports import Reports

VERSION = 1
APPROVALS_KEPT = TURNS_KEPT = 50
DAMAGED = "The gate's state is damaged or lost. Run `agent-turn gate on` again."
NAME = "gate"
"""Of the gate's task and its session."""


@dataclass
class State:
    baseline: str
    """A commit, or the empty tree. Everything since is the author's, and is reviewed."""
    head: str | None
    branch: str | None
    version: int = VERSION
    baselines: dict[str, str] = field(default_factory=dict)
    """Of the branches that were left."""
    agent_switched: bool = False
    approved: list[str] = field(default_factory=list)
    """Trees that were approved or accepted, the latest last."""
    last: dict[str, Any] | None = None
    """The latest audit's `Outcome`."""
    turns: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By conversation: the tree at the `start` of its turn, its `blocks`, and whether it has `ended`."""
    open_items: list[str] = field(default_factory=list)
    """The titles of the evidence items that were submitted and are not approved."""
    approved_items: dict[str, str] = field(default_factory=dict)
    """The tree with which each item, by a hash of its text, was approved."""

    def approve(self, tree: str) -> None:
        self.approved = [*(old for old in self.approved if old != tree), tree][-APPROVALS_KEPT:]

    def turn(self, conversation: str) -> dict[str, Any]:
        turn = self.turns.pop(conversation, {"start": None, "blocks": 0, "ended": True})
        self.turns = dict([*self.turns.items(), (conversation, turn)][-TURNS_KEPT:])
        return turn


class Gate:
    def __init__(self, place: Place):
        self.place, self.pin = place, place.pin
        self.root, self.folder = Path(place.root), Path(place.folder)
        if self.pin["version"] > VERSION:
            raise AgentTurnError("This gate was switched on by a newer agent-turn. Upgrade this one.")
        self.settings: dict[str, Any] = self.pin["setup"]["settings"]
        self.options: dict[str, Any] = self.settings["gate"]
        self.reports = Reports.at(self.root, self.settings["reports_dir"])
        self.views: tuple[str, str] = (self.pin["watch"], self.pin["respond"])

    @classmethod
    def find(cls, folder: Path) -> "Gate | None":
        try:
            return cls(place) if (place := find_place(str(folder))) else None
        except (ValueError, LookupError, TypeError):
            raise AgentTurnError(DAMAGED) from None

    @classmethod
    def require(cls, folder: Path) -> "Gate":
        if gate := cls.find(folder):
            return gate
        raise UsageError("The gate is off here. Switch it on with `agent-turn gate on`.")

    @cached_property
    def repo(self) -> Repo:
        return Repo.find(self.root)

    @cached_property
    def rules(self) -> Rules:
        ours = (*self.reports.patterns(), *(name.replace("[", "[[]") for name in self.views))
        return Rules(self.settings["max_size"], tuple(self.settings["exclude"]), (), ours)

    @property
    def required(self) -> bool:
        return bool(self.options["enforcement"] == "required")

    @property
    def session_file(self) -> Path:
        return self.repo.state / "sessions" / f"{NAME}.json"

    def say(self, key: str, /, **values: object) -> str:
        return say(self.settings["locale"], key, **values)

    def record(self, action: str, detail: str = "") -> None:
        self.reports.log("gate", action=action, detail=detail)

    @contextmanager
    def state(self) -> Iterator[State]:
        """Locked, and saved afterwards."""
        with files.lock(self.folder / "state.lock"):
            try:
                saved = files.read_json(self.folder / "state.json")
                state = State(**saved) if saved else self._first_state()
            except (AgentTurnError, LookupError, TypeError):
                raise AgentTurnError(DAMAGED) from None
            yield state
            if not saved or files.read_json(self.folder / "state.json") != vars(state):
                files.write_json(self.folder / "state.json", state)

    def freeze(self) -> freeze.Frozen:
        """The working tree, less the watch and respond files: writing or committing them changes nothing."""
        frozen = freeze.freeze_working_tree(self.repo, self.rules)
        if not self.repo.text("ls-tree", frozen.tree, "--", *self.views):
            return frozen
        with freeze.index_copy(self.repo) as index:
            self.repo.run("read-tree", "--reset", frozen.tree, index=index)
            self.repo.run("update-index", "--force-remove", "--", *self.views, index=index)
            return freeze.Frozen(freeze.freeze_index(self.repo, index).tree, frozen.outside)

    def differing(self, one: str, other: str) -> set[str]:
        return {file.path for file in changed_files(self.repo, one, other)} - set(self.views)

    def is_running(self) -> bool:
        return any(files.is_locked(self.folder / name) for name in ("queue.lock", "audit.lock"))

    def post(self, text: str) -> None:
        """Leave a message for the agent's next hook."""
        files.write(self.folder / "inbox", text)

    def _first_state(self) -> State:
        """A new work tree starts where the main one stands, as if its branch had been switched."""
        main = files.read_json(self.repo.common_dir / "agent-turn/gate/state.json")
        return State(main["baseline"], main["head"], "(main work tree)", baselines=main["baselines"])
