"""Roles, and which model and effort each of their lanes runs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

from lanes.config.policy import Policy
from lanes.config.settings import AgentName, AnyCase, Choice
from lanes.config.sources import Layer, variable
from lanes.errors import UsageError
from lanes.result import typed

T = TypeVar("T")
MODELS = "roles/models.toml"
EFFORTS = {
    "claude": ("low", "medium", "high", "xhigh", "max"),
    "codex": ("none", "minimal", "low", "medium", "high", "xhigh", "max"),
}
LACKS_XHIGH = re.compile(r"claude-(3|(sonnet|haiku)-4|opus-4(?!-([7-9]|\d\d)\b))")
MODEL_NAME = re.compile(r"\w[\w.:/@\[\]-]*")


@dataclass(frozen=True)
class Tier:
    model: str
    effort: str
    successor: str | None = None


@dataclass(frozen=True)
class Models:
    frontier: dict[AgentName, Tier]
    standard: dict[AgentName, Tier]


@dataclass(frozen=True)
class Role:
    slug: str
    label: str
    remit: str
    first: AgentName = "codex"
    tier: Annotated[Literal["frontier", "standard"], AnyCase] = "frontier"
    needs_diff: bool = True
    claude: Choice = field(default_factory=Choice)
    codex: Choice = field(default_factory=Choice)

    @property
    def token(self) -> str:
        return "_".join(re.findall(r"\w+", self.label.partition("/")[0].upper()))

    @property
    def order(self) -> tuple[str, str]:
        return ("claude", "codex") if self.first == "claude" else ("codex", "claude")


@dataclass(frozen=True)
class Seat:
    """What one agent runs for one role, and where each value came from."""

    agent: str
    model: str
    effort: str
    effort_asked: str
    model_source: str
    effort_source: str
    tier: str | None
    successor: str | None


@dataclass(frozen=True)
class Row:
    role: Role
    seats: list[Seat]
    """In the role's order."""

    def notices(self) -> Iterator[str]:
        for seat in self.seats:
            if seat.effort != seat.effort_asked:
                yield f"{seat.model} has no effort {seat.effort_asked}; it runs at {seat.effort}."
        if len({seat.tier for seat in self.seats} - {None}) > 1:
            tiers = " against ".join(f"{seat.model} ({seat.tier})" for seat in self.seats)
            yield f"The lanes are of unequal tier: {tiers}."


def load_matrix(policy: Policy, layers: list[Layer], flags: Mapping[str, str | None]) -> list[Row]:
    """`flags` has keys such as `claude_model`."""
    models = _read(Models, policy, MODELS, policy.toml(MODELS))
    slugs = {name: PurePosixPath(name).stem for name in policy.names("roles", "*.toml") if name != MODELS}
    roles = [
        _read(Role, policy, name, {"label": slug, **policy.toml(name), "slug": slug}) for name, slug in slugs.items()
    ]
    where, shared = layers[0]  # the user's own file may name a role that only some repositories have
    if unknown := set(shared.get("roles", {})) - {_key(role.slug) for role in roles}:
        raise _no_such_role(f"{min(unknown)} (in {where})", roles)
    return [Row(role, [_seat(role, agent, models, policy, layers, flags) for agent in role.order]) for role in roles]


def find_row(matrix: list[Row], name: str) -> Row:
    for attribute in ("slug", "label"):
        for row in matrix:
            if _key(getattr(row.role, attribute)) == _key(name):
                return row
    raise _no_such_role(name, [row.role for row in matrix])


def _read(kind: type[T], policy: Policy, name: str, table: dict[str, Any]) -> T:
    if name not in policy.files:
        return typed(kind, table)
    from lanes.config.validation import validated

    return validated(kind, table, policy.describe(name))


def _key(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def _no_such_role(name: str, roles: list[Role]) -> UsageError:
    return UsageError(
        f"There is no role {name}. Choose one of {', '.join(role.slug for role in roles)}. "
        "A role that is not on the base yet needs --policy worktree."
    )


def _seat(
    role: Role, agent: Any, models: Models, policy: Policy, layers: list[Layer], flags: Mapping[str, str | None]
) -> Seat:
    tier = getattr(models, role.tier).get(agent)
    if not tier:
        raise UsageError(f"{policy.describe(MODELS)} has no [{role.tier}.{agent}]. Add it.")

    def candidates(key: str) -> Iterator[tuple[str, str | None]]:
        yield f"--{agent}-{key}", flags.get(f"{agent}_{key}")
        for middle in (f"_{role.token}_", "_"):
            yield variable(f"{agent}_LANE{middle}{key}".upper()) or ("", None)
        for where, table in layers:
            yield where, table.get("roles", {}).get(_key(role.slug), {}).get(agent, {}).get(key)
            yield where, table.get("lanes", {}).get(agent, {}).get(key)
        yield policy.source(f"roles/{role.slug}.toml"), getattr(getattr(role, agent), key)
        yield policy.source(MODELS), getattr(tier, key)

    (model_source, model), (effort_source, asked) = (
        next(((where, value.strip()) for where, value in candidates(key) if value), (MODELS, ""))
        for key in ("model", "effort")
    )
    asked = asked.lower()
    if not MODEL_NAME.fullmatch(model):
        raise UsageError(f"{model_source}: {model!r} is not a model's name. Give one such as {tier.model}.")
    if asked not in EFFORTS[agent]:
        raise UsageError(f"{effort_source}: {agent} has no effort {asked!r}. Use {', '.join(EFFORTS[agent])}.")
    known = (
        name
        for name, tiers in vars(models).items()
        if agent in tiers and model in (tiers[agent].model, tiers[agent].successor)
    )
    return Seat(
        agent=agent,
        model=model,
        effort="high" if asked == "xhigh" and LACKS_XHIGH.search(model) else asked,
        effort_asked=asked,
        model_source=model_source,
        effort_source=effort_source,
        tier=next(known, None),
        successor=tier.successor if model == tier.model and model_source == policy.source(MODELS) else None,
    )
