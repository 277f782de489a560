"""Codex, as `codex exec`, held read-only whatever the user's own configuration allows."""

import os
import platform
import sys
import tomllib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from lanes.agents import base
from lanes.agents.base import About, Answer, Call, Conversation, LaneError, table, tokens
from lanes.config.settings import Settings
from lanes.files import decode
from lanes.findings.reply import strict
from lanes.process import Finished
from lanes.result import Usage

SETTINGS = (
    # Nothing runs outside the sandbox, and no variable that holds a key is seen inside it.
    'approval_policy="never"',
    "notify=[]",
    'web_search="disabled"',
    "agents.enabled=false",
    'shell_environment_policy.inherit="core"',
    # The change gives no instructions.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    # What a review does not need costs quota.
    "include_permissions_instructions=false",
    "analytics.enabled=false",
)
FEATURES_OFF = (
    *("hooks", "plugins", "apps", "memories", "unbounded_connection_retries", "shell_snapshot"),
    *("view_image", "image_generation", "sleep_tool", "goals", "tool_suggest"),
)
LOCKDOWN = [
    *(word for setting in SETTINGS for word in ("-c", setting)),
    *(word for feature in FEATURES_OFF for word in ("--disable", feature)),
]
SIGNS: base.Signs = (
    (
        "login",
        r"status 40[13]|unauthorized|missing environment variable|(access|refresh) token|(sign|log) in again",
    ),
    ("quota", r"hit your usage limit|quota exceeded|insufficient_quota|usage_limit_reached|out of credits"),
    ("too-large", r"ran out of room|context.(window|length)|exceeds the maximum length|status 413"),
    (
        "model",
        r"model_not_found|model.{0,120}(not supported|does not exist|not found|retired|deprecated|no longer)",
    ),
    (
        "outdated",
        r"unknown configuration field|unknown feature flag|unexpected argument|newer version of codex",
    ),
    ("bad-reply", r"incomplete response|has been flagged"),
)
PASSING: base.Signs = (
    ("unavailable", r"\b(429|5\d\d)\b|rate limit|high demand|at capacity|overloaded|disconnected|connection"),
)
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
        own_key = table(table(self.config.get("model_providers")).get(self.provider)).get("env_key")
        self.env = base.lane_environment(settings.auth, keep=[str(own_key)])

    @cached_property
    def program(self) -> str:
        """The binary behind npm's launcher, which costs a start of Node and, on Windows, a shell."""
        found = Path(base.find_program(self.settings.codex_path))
        script = (
            found.resolve()
            if found.suffix.lower() != ".cmd"
            else found.parent / "node_modules/@openai/codex/bin/codex.js"
        )
        if script.name == "codex.js":
            chip = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x64"
            for scope in (script.parents[1] / "node_modules/@openai", script.parents[2]):
                for binary in scope.glob(f"codex-{sys.platform}-{chip}/vendor/*/bin/codex*"):
                    if binary.stem == "codex":
                        return str(binary)
        return str(found)

    def about(self) -> About:
        version = base.version_of(self.program, self.env)
        login = "api-key" if self.env.get("CODEX_API_KEY") else base.STORED_LOGIN
        login = login if self.provider == "openai" else f"provider {self.provider}"
        return About(self.transport, version, login, () if self.sandbox_works() else (NO_SANDBOX,))

    def sandbox_works(self) -> bool:
        return (
            sys.platform != "linux" or not base.probe([self.program, "sandbox", "--", "true"], self.env).code
        )


class CodexExec(CodexCli):
    transport = "exec"
    enforces_schema = can_resume = True

    def ask(self, call: Call) -> Answer:
        def listen(line: str) -> None:
            with suppress(ValueError, TypeError, KeyError):
                event = orjson.loads(line)
                item = event["item"]
                if event["type"] == "item.completed" and call.listen:
                    call.listen(str(item["text"] if "text" in item else item["command"]))

        command = [self.program, "exec", "--json", "--sandbox", "read-only", "--ignore-rules", *LOCKDOWN]
        command += ["-m", call.model, "-c", f'model_reasoning_effort="{call.effort}"']
        if servers := table(self.config.get("mcp_servers")):
            entries = ",".join(f"{orjson.dumps(name).decode()}={{enabled=false}}" for name in servers)
            command += ["-c", f"mcp_servers={{{entries}}}"]
        with TemporaryDirectory(prefix="agent-turn-") as folder:
            (schema := Path(folder, "reply.json")).write_bytes(orjson.dumps(strict(call.schema)))
            command += ["--output-schema", str(schema)]
            command += ["resume", call.resume.id] if call.resume else [] if call.keep else ["--ephemeral"]
            done = base.launch([*command, "-"], self.env, call, listen if call.listen else None)
        return read_answer(done, call.resume)


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def user_config() -> dict[str, Any]:
    """The machine's and the user's. Codex itself reports a file that is broken."""
    merged: dict[str, Any] = {}
    for path in (Path("/etc/codex/config.toml"), home() / "config.toml"):
        with suppress(OSError, ValueError):
            own = tomllib.loads(decode(path.read_bytes()))
            servers = table(merged.get("mcp_servers")) | table(own.get("mcp_servers"))
            merged |= {**own, "mcp_servers": servers}
    return merged


def failure(message: str, reconnected: bool) -> LaneError:
    if kind := base.classify(message, SIGNS):
        return LaneError(kind, message)
    requests = (6 if reconnected else 1) if base.classify(message, PASSING) else 0
    return LaneError("unavailable", message, requests=requests, gone="no rollout found" in message)


def read_answer(done: Finished, resumed: Conversation | None = None) -> Answer:
    if base.killed(done):
        raise LaneError("interrupted", f"Codex was ended from outside (exit {done.code})")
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
    thread = events[0].get("thread_id")
    conversation = (
        Conversation(thread, spent) if isinstance(thread, str) and base.UUID.fullmatch(thread) else None
    )
    return Answer(_final_message(events), None, usage, conversation)


def _final_message(events: list[dict[str, Any]]) -> str:
    """A message that more work or a reconnection followed was not the answer."""
    for event in reversed(events[:-1]):
        item = table(event.get("item"))
        if event.get("type") != "item.completed":
            break
        if item.get("type") == "agent_message":
            final = item.get("phase") in (None, "final_answer") and isinstance(item.get("text"), str)
            return item["text"] if final else ""
        if item.get("type") not in ("reasoning", "error", "web_search", "todo_list"):
            break
    return ""


def _failure(done: Finished, events: list[dict[str, Any]]) -> LaneError:
    errors = [str(event.get("message")) for event in events if event.get("type") == "error"]
    fatal = [
        str(table(event.get("error")).get("message"))
        for event in events
        if event.get("type") == "turn.failed"
    ]
    started = any(event.get("type") == "turn.started" for event in events)
    if started and not fatal and not errors:
        return LaneError("interrupted", f"Codex ended in the middle of its turn (exit {done.code})")
    local = done.stderr.strip()[-600:] or f"Codex exited with {done.code}"
    return failure(
        (fatal or errors or [local])[-1], any(error.startswith("Reconnecting") for error in errors)
    )
