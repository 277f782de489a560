"""Settings, in order: flags, variables, the repository's file, the user's file, the defaults here."""

import os
import posixpath
import re
import shlex
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self, TypeVar

from platformdirs import user_config_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from lanes.config.policy import FOLDER, Policy, parse_toml
from lanes.errors import UsageError
from lanes.files import decode
from lanes.options import DEFAULT_REPORTS

PREFIXES = ("AGENT_TURN_", "BIDMATE_")
PERSONAL = ("auth", "claude_path", "codex_path", "companion")
PLACEHOLDER = re.compile(r"\{files?\}")
Model = TypeVar("Model", bound=BaseModel)
Layer = tuple[str, dict[str, Any]]


def _inside(path: str) -> str:
    clean = posixpath.normpath(path.replace("\\", "/"))
    if PureWindowsPath(path).anchor or clean.split("/")[0].lower() in ("..", ".", ".git") or clean.startswith("~"):
        raise ValueError("must be a relative path inside the repository")
    return clean


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
AgentName = Annotated[Literal["claude", "codex"], AnyCase]
Mode = Annotated[Literal["sequential", "cross", "self"], AnyCase]
Inside = Annotated[str, AfterValidator(_inside)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Choice(Table):
    model: str | None = None
    effort: str | None = None


class Check(Table):
    name: str
    command: str
    paths: Annotated[list[str], OneOrMany] = Field(default=["*"])

    @field_validator("command")
    @classmethod
    def _keeps_names_whole(cls, command: str) -> str:
        if not command.strip():
            raise ValueError("an empty command would always pass")
        if PLACEHOLDER.search(command):
            for word in shlex.split(command):
                if re.fullmatch(r"\d?[|&;<>]+\S*|\S+;", word) or (PLACEHOLDER.search(word) and " " in word):
                    raise ValueError("a command with {file} runs without a shell; put the rest in a script")
        return command


class GateSettings(Table):
    role: str = "reviewer"
    mode: Mode = "cross"
    agent: AgentName | None = None
    triggers: Annotated[list[Annotated[Literal["stop", "commit"], AnyCase]], OneOrMany] = Field(
        default=["stop", "commit"], min_length=1
    )
    enforcement: Annotated[Literal["required", "advisory"], AnyCase] = "required"
    session: Annotated[Literal["persist", "fresh"], AnyCase] = "persist"
    max_rounds: int = Field(default=3, ge=1, le=8)  # Claude Code overrides a ninth block
    wait: Seconds = 900
    retrospective: bool = False
    auto_fix: bool = False
    watch_file: Inside = "docs/feedback/claude.md"
    respond_file: Inside | None = None
    planning_files: Annotated[list[Inside], OneOrMany] = Field(default=[])
    trigger_tag: str | None = Field(default=None, min_length=3)
    approved_tag: str | None = Field(default=None, min_length=3)
    rejected_tag: str | None = Field(default=None, min_length=3)

    @model_validator(mode="after")
    def _two_files(self) -> Self:
        if self.watch_file == self.respond_path:
            raise ValueError("watch_file and respond_file must be different files")
        return self

    @property
    def respond_path(self) -> str:
        """A bare name lies beside the watch file."""
        name = self.respond_file or "gpt.md"
        return name if "/" in name else posixpath.join(posixpath.dirname(self.watch_file), name)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIXES[0], env_ignore_empty=True, frozen=True)

    role: str = "reviewer"
    mode: Mode = "sequential"
    agent: AgentName | None = None
    dual_lane_adversarial: bool = True
    lanes: dict[AgentName, Choice] = Field(default={})
    roles: dict[str, dict[AgentName, Choice]] = Field(default={})
    auth: Annotated[Literal["subscription", "api-key"], AnyCase] = "subscription"
    codex_transport: Annotated[Literal["auto", "companion", "exec"], AnyCase] = "auto"
    claude_path: str = "claude"
    codex_path: str = "codex"
    companion: str | None = None
    timeout: Seconds = 1800
    check_timeout: Seconds = 600
    max_size: ByteSize = Field(default=ByteSize(4_000_000), gt=0)
    exclude: Annotated[list[str], OneOrMany] = Field(default=[])
    reports_dir: str = DEFAULT_REPORTS
    locale: Annotated[Literal["en", "ko"], AnyCase] = "en"
    checks: list[Check] = Field(default=[])
    gate: GateSettings = GateSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        assert isinstance(init_settings, InitSettingsSource)
        below = init_settings.init_kwargs.pop("below_variables", None)
        if below is None:  # settings that the gate pinned: no variable changes them
            return (init_settings,)
        return init_settings, env_settings, *(InitSettingsSource(settings_cls, table) for table in below)


def variable(name: str) -> tuple[str, str] | None:
    """The full name and the value of the first of our two prefixes that is set."""
    values = ((prefix + name, os.environ.get(prefix + name, "").strip()) for prefix in PREFIXES)
    return next((pair for pair in values if pair[1]), None)


def file_layers(policy: Policy, notices: list[str]) -> list[Layer]:
    """The repository's file, then the user's, each with its name."""
    shared = policy.toml("config.toml")
    refused = [key for key in PERSONAL if key in shared]
    try:
        _inside(str(shared.get("reports_dir", "reports")))
    except ValueError:
        refused.append("reports_dir")
    if refused:
        notices.append(
            f"{FOLDER}/config.toml may not set {', '.join(refused)} (a CLI's path, the login mode, a path "
            f"outside the repository). Ignored: set it in {user_file()}."
        )
    own = decode(user_file().read_bytes()) if user_file().is_file() else ""
    return [
        (f"{FOLDER}/config.toml", {key: value for key, value in shared.items() if key not in refused}),
        (str(user_file()), parse_toml(own, str(user_file()))),
    ]


def user_file() -> Path:
    return user_config_path("agent-turn", appauthor=False) / "config.toml"


def load(flags: dict[str, Any], layers: list[Layer], origin: str = "") -> Settings:
    given: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    if unread := next((name for name in ("AGENT_TURN_LANES", "AGENT_TURN_ROLES") if os.environ.get(name)), None):
        raise UsageError(f"{unread} sets no model. Unset it, and use a variable such as AGENT_TURN_CODEX_LANE_MODEL.")
    other = {"companion": ("CODEX_COMPANION", os.environ.get("CODEX_COMPANION"))}
    other["dual_lane_adversarial"] = variable("DUAL_LANE_ADVERSARIAL") or ("", None)
    below = [*((name, {key: value}) for key, (name, value) in other.items() if value), *layers]
    try:
        return Settings(**given, below_variables=[table for _, table in below])  # type: ignore[call-arg]
    except SettingsError as error:
        raise UsageError(f"A variable that starts with {PREFIXES[0]} must hold JSON: {error}.") from None
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        places = [("The options", key in given), (name := PREFIXES[0] + key.upper(), os.environ.get(name))]
        places += [(name + origin * name.startswith(FOLDER), key in table) for name, table in below]
        raise _explain(error, next((place for place, has in places if has), "The settings")) from None


def validated(model: type[Model], table: dict[str, Any], where: str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise _explain(error, where) from None


def _explain(error: ValidationError, where: str) -> UsageError:
    first = error.errors()[0]
    key = ".".join(str(step) for step in first["loc"] if step != "[key]")
    if first["type"] == "extra_forbidden":
        return UsageError(f"{where}: there is no setting `{key}`. Check its spelling in docs/configuration.md.")
    if first["type"] == "missing":
        return UsageError(f"{where}: `{key}` is missing. Add it.")
    reason = first["msg"].removeprefix("Value error, ")
    return UsageError(f"{where}: `{key}` cannot be {first['input']!r:.80}: {reason[0].lower()}{reason[1:]}.")
