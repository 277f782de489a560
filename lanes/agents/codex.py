"""Codex, as `codex exec`, held read-only whatever the user's own configuration allows."""

import os
import platform
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from lanes.agents import base
from lanes.agents.base import About, Answer, Call, LaneError, table, tokens
from lanes.config.settings import Settings
from lanes.files import decode
from lanes.findings.reply import strict
from lanes.process import Finished
from lanes.result import Conversation, Usage
from lanes.text import valid_unicode

SETTINGS = (
    # Nothing runs outside the sandbox, and no variable that holds a key is seen inside it.
    'approval_policy="never"',
    "notify=[]",
    'web_search="disabled"',
    "agents.enabled=false",
    'shell_environment_policy.inherit="core"',
    # A login shell would set its own PATH, without the `rg` that Codex brings.
    "allow_login_shell=false",
    # The change gives no instructions.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    # What a review does not need costs quota.
    "include_permissions_instructions=false",
    "analytics.enabled=false",
)
FEATURES_OFF = (
    *("hooks", "plugins", "apps", "memories", "unbounded_connection_retries", "shell_snapshot"),
    *("view_image", "image_generation", "sleep_tool", "goals", "tool_suggest"),
)
SYSTEM_FOLDER = Path("/etc/codex")
SKILL_DEPTH = 7
SIGNS: base.Signs = (
    ("unavailable", r"^unexpected status 5"),
    ("model", r"model_not_found|not have access to model"),
    ("login", r"status 40[13]|unauthorized|missing environment variable"),
    ("login", r"(access|refresh) token|(sign|log) in again"),
    ("quota", r"hit your usage limit|quota exceeded|insufficient_quota|usage_limit_reached|out of credits"),
    ("too-large", r"ran out of room|context.(window|length)|exceeds the maximum length|status 413"),
    ("outdated", r"unknown (configuration field|feature flag)|unexpected argument|newer version of codex"),
    ("model", r"model\b.{0,120}(not supported|does not exist|not found|retired|deprecated|no longer)"),
    ("bad-reply", r"incomplete response|has been flagged"),
)
PASSING = re.compile(r"\b(429|5\d\d)\b|rate limit|high demand|at capacity|overloaded|disconnected|[Cc]onnection")
OWN_REQUESTS = 6
"""The fewest that Codex has made where it retried by itself."""
NO_SANDBOX = (
    "Codex's sandbox cannot start here, so that lane had no tools: it saw the diff, and could open no file. "
    "In a container, allow user namespaces."
)


class CodexCli:
    """What both transports know about the installed Codex."""

    transport: str

    def __init__(self, settings: Settings):
        self.settings, self.config = settings, user_config()
        self.provider = str(self.config.get("model_provider", "openai"))
        self.own_provider = table(table(self.config.get("model_providers")).get(self.provider))
        self.env = base.lane_environment(settings.auth, keep=[str(self.own_provider.get("env_key"))])

    @cached_property
    def program(self) -> str:
        """The binary behind npm's launcher, which costs a start of Node and, on Windows, a shell."""
        found = base.find_program(self.settings.codex_path)
        if (script := base.behind_shim(found)).name == "codex.js":
            chip = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x64"
            for scope in (script.parent.parent / "node_modules/@openai", script.parent.parent.parent):
                for binary in scope.glob(f"codex-{sys.platform}-{chip}/vendor/*/bin/codex*"):
                    if binary.stem == "codex":
                        return str(binary)
        return found

    @cached_property
    def lockdown(self) -> list[str]:
        """The flags that outrank the user's configuration."""
        servers = ",".join(f"{_quoted(name)}={{enabled=false}}" for name in self.config["mcp_servers"])
        # `$name` anywhere in a prompt, a diff included, would load that skill as an instruction.
        roots = (home() / "skills", Path.home() / ".agents/skills", SYSTEM_FOLDER / "skills")
        skills = ",".join(f"{{path={_quoted(path)},enabled=false}}" for root in roots for path in _skills(root))
        settings = [*SETTINGS, f"mcp_servers={{{servers}}}", f"skills.config=[{skills}]"]
        if (helper := table(self.own_provider.get("auth"))) and "cwd" not in helper:
            # Run in the checkout, a command that fetches a key could be the change's program.
            settings += [f"model_providers={{{_quoted(self.provider)}={{auth={{cwd={_quoted(Path.home())}}}}}}}"]
        flags = [("-c", setting) for setting in settings] + [("--disable", name) for name in FEATURES_OFF]
        return [word for flag in flags for word in flag]

    def about(self) -> About:
        version = base.version_of(self.program, self.env)
        login = "api-key" if self.env.get("CODEX_API_KEY") else base.STORED_LOGIN
        login = login if self.provider == "openai" else f"provider {self.provider}"
        return About(self.transport, version, login, (NO_SANDBOX,) if self._sandbox_fails() else ())

    def _sandbox_fails(self) -> bool:
        if sys.platform != "linux":
            return False
        done = base.probe([self.program, "sandbox", "-c", 'sandbox_mode="read-only"', "--", "true"], self.env)
        return bool(done.code) and "config.toml" not in done.stderr


class CodexExec(CodexCli):
    transport = "exec"
    enforces_schema = can_resume = True

    def ask(self, call: Call) -> Answer:
        command = [self.program, "exec", "--json", "--sandbox", "read-only", "--ignore-rules", *self.lockdown]
        command += ["-m", call.model, "-c", f'model_reasoning_effort="{call.effort}"']
        with TemporaryDirectory(prefix="agent-turn-") as folder:
            (schema := Path(folder, "reply.json")).write_bytes(orjson.dumps(strict(call.schema)))
            command += ["--output-schema", str(schema)]
            command += ["resume", call.resume.id] if call.resume else [] if call.keep else ["--ephemeral"]
            done = base.converse(base.start([*command, "-"], call.cwd, self.env), call, _messages)
        return read_answer(done, call.resume)


def _messages(event: Any) -> Iterator[str]:
    if event["type"] == "item.completed":
        yield event["item"]["text" if "text" in event["item"] else "command"]


def _quoted(value: object) -> str:
    return orjson.dumps(valid_unicode(str(value))).decode()


def _skills(folder: Path, depth: int = SKILL_DEPTH) -> Iterator[Path]:
    """Codex follows links, and skips hidden folders."""
    with suppress(OSError):
        for path in folder.iterdir() if depth else ():
            if path.name == "SKILL.md":
                yield path
            elif not path.name.startswith("."):
                yield from _skills(path, depth - 1)


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def user_config() -> dict[str, Any]:
    """The machine's and the user's. Codex itself reports a file that is broken."""
    merged: dict[str, Any] = {"mcp_servers": {}}
    for path in (SYSTEM_FOLDER / "config.toml", home() / "config.toml"):
        with suppress(OSError, ValueError):
            own = tomllib.loads(decode(path.read_bytes()))
            servers = merged["mcp_servers"] | table(own.get("mcp_servers"))
            merged |= {**own, "mcp_servers": servers}
    return merged


def failure(message: str, reconnected: bool = False, began: bool = True) -> LaneError:
    kind = base.classify(message, SIGNS) or "unavailable"
    if kind != "unavailable" or not began:
        return LaneError(kind, message, gone=kind == "unavailable")
    retried = reconnected or "at capacity" in message  # the latter it retries without a word
    return LaneError(kind, message, requests=(OWN_REQUESTS if retried else 1) * bool(PASSING.search(message)))


def read_answer(done: Finished, resumed: Conversation | None = None) -> Answer:
    base.check_survived(done, "Codex")
    events = base.read_events(done.stdout)
    kinds = [event.get("type") for event in events]
    if done.code or "turn.failed" in kinds:
        raise _failure(done, events)
    if kinds.count("turn.completed") != 1 or kinds[-1] != "turn.completed" or kinds.count("turn.started") > 1:
        raise LaneError("bad-reply", "Codex did not report one completed turn")
    totals = events[-1].get("usage")
    spent = Usage(input_tokens=tokens(totals, "input_tokens"), output_tokens=tokens(totals, "output_tokens"))
    usage = Usage(**vars(spent))
    if resumed:
        usage.input_tokens = max((spent.input_tokens or 0) - (resumed.spent.input_tokens or 0), 0)
        usage.output_tokens = max((spent.output_tokens or 0) - (resumed.spent.output_tokens or 0), 0)
    return Answer(_final_message(events), None, usage, base.conversation(events[0].get("thread_id"), spent))


def _final_message(events: list[dict[str, Any]]) -> str:
    """A message that more work or a reconnection followed was not the answer."""
    for event in reversed(events[:-1]):
        item = table(event.get("item"))
        if event.get("type") != "item.completed":
            break
        if item.get("type") == "agent_message":
            final = item.get("phase") in (None, "final_answer") and isinstance(item.get("text"), str)
            return item["text"] if final else ""
        if item.get("type") not in ("reasoning", "error", "todo_list"):
            break
    return ""


def _failure(done: Finished, events: list[dict[str, Any]]) -> LaneError:
    errors = [str(event.get("message")) for event in events if event.get("type") == "error"]
    fatal = [str(table(event.get("error")).get("message")) for event in events if event.get("type") == "turn.failed"]
    started = any(event.get("type") == "turn.started" for event in events)
    if started and not fatal and not errors:
        return LaneError("interrupted", f"Codex ended in the middle of its turn (exit {done.code})")
    local = done.stderr.strip()[-600:] or f"Codex exited with {done.code}"
    reconnected = any(error.startswith("Reconnecting") for error in errors)
    return failure((fatal or errors or [local])[-1], reconnected, began=started)
