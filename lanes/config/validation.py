"""Merging and checking what a user wrote, with pydantic-settings."""

import os
from typing import Annotated, Any, TypeVar

from pydantic import ByteSize, ConfigDict, Field, ValidationError, create_model
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsError

from lanes.config.settings import NotABoolean, Settings
from lanes.errors import UsageError

T = TypeVar("T")


def merge(given: dict[str, Any], prefix: str, below: list[tuple[str, dict[str, Any]]]) -> Settings:
    """Flags beat the variables with `prefix`, which beat each table `below` in turn."""

    class Layered(BaseSettings, env_prefix=prefix, env_ignore_empty=True):
        @classmethod
        def settings_customise_sources(cls, settings_cls: Any, *unused: Any, **sources: Any) -> Any:
            files = (InitSettingsSource(settings_cls, table) for _, table in below)
            return sources["init_settings"], sources["env_settings"], *files

    defaults = vars(Settings())
    declared: dict[str, Any] = {
        name: (kind, Field(defaults[name], validate_default=False)) for name, kind in Settings.__annotations__.items()
    }
    declared["max_size"] = (Annotated[ByteSize, NotABoolean], Field(defaults["max_size"], gt=0))
    for where, table in below:  # each alone, so that a fault is laid at the right door
        validated(create_model("Table", __config__=ConfigDict(extra="forbid"), **declared), table, where)
    try:
        merged = dict(create_model("Settings", __base__=Layered, **declared)(**given))
    except SettingsError as error:
        name = prefix + str(error).split('"')[1].upper()
        raise UsageError(f'{name} must hold JSON, such as ["vendor/"] for a list.') from None
    except ValidationError as error:
        steps = error.errors()[0]["loc"]
        name = prefix + str(steps[0]).upper()
        raise _explain(error, steps, name if steps[0] not in given and name in os.environ else "The options") from None
    return Settings(**{**merged, "max_size": int(merged["max_size"])})


def validated(kind: type[T], table: dict[str, Any], where: str) -> T:
    try:
        holder: Any = create_model("File", __config__=ConfigDict(extra="forbid"), content=(kind, ...))(content=table)
    except ValidationError as error:
        raise _explain(error, error.errors()[0]["loc"][1:], where) from None
    content: T = holder.content
    return content


def _explain(error: ValidationError, steps: tuple[object, ...], where: str) -> UsageError:
    first, key = error.errors()[0], ".".join(str(step) for step in steps if step != "[key]")
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return UsageError(f"{where}: there is no setting `{key}`. Check its spelling in docs/config.example.toml.")
    if first["type"] == "missing":
        return UsageError(f"{where}: `{key}` is missing. Add it.")
    reason = first["msg"].removeprefix("Value error, ")
    return UsageError(f"{where}: `{key}` cannot be {first['input']!r:.80}: {reason[0].lower()}{reason[1:]}.")
