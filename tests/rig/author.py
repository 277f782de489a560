"""A coding agent as the gate sees it: hook events, in this process or as a host sends them."""

import json
from contextlib import contextmanager
from unittest import mock

from lanes import hook
from lanes.change.git import Repo
from lanes.gate import outcome, switch, worker
from lanes.runner import run
from lanes.testing import finding, listed_ids, reply, ruling, scripted
from tests.rig import prompt_of, write

BUG = "total = price - tax"
GOOD = "total = price + tax"


def reviewer(request):
    """Blocks while the diff adds the bug, and finds it fixed once the diff removes it."""
    prompt = prompt_of(request) if isinstance(request, dict) else request.prompt
    if f"+1 {BUG}" in prompt and not listed_ids(prompt):
        bug = finding("Tax is subtracted", "a.py", 1, quote=BUG, recommendation="Add the tax.")
        return reply("blocked", [bug])
    stance = "fixed" if f"-1 {BUG}" in prompt or f"+1 {GOOD}" in prompt else "confirm"
    return reply(rulings=[ruling(name, stance) for name in listed_ids(prompt)])


class Author:
    def __init__(self, user, repo, host="claude", conversation="one"):
        self.user, self.repo, self.host, self.conversation = user, repo, host, conversation

    def send(self, event):
        return hook.answer(self.host, json.dumps(event), wake=False) or {}

    def event(self, name, **fields):
        return self.send({"hook_event_name": name, "session_id": self.conversation, "cwd": str(self.repo), **fields})

    def prompt(self, text="Go on."):
        return self.event("UserPromptSubmit", prompt=text)

    def stop(self, message="Done."):
        return self.event("Stop", last_assistant_message=message, stop_hook_active=True)

    def permit(self, tool, **given):
        """The hook's decision and reason."""
        output = self.event("PreToolUse", tool_name=tool, tool_input=given, tool_use_id="call").get(
            "hookSpecificOutput", {}
        )
        return output.get("permissionDecision"), output.get("permissionDecisionReason", "")

    def shell(self, command):
        """Runs the command if the hook has nothing against it. Returns the hook's decision and reason."""
        decision, reason = self.permit("Bash", command=command)
        if not decision:
            done = self.user.run("bash", "-c", command, cwd=self.repo)
            assert done.returncode == 0, done.stdout + done.stderr
        return decision, reason

    def edit(self, name, text):
        """What the hook then tells the agent."""
        write(self.repo, {name: text})
        return self.after("Write", file_path=str(self.repo / name))

    def after(self, tool, **given):
        output = self.event("PostToolUse", tool_name=tool, tool_input=given, tool_use_id="call")
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")


class HostedAuthor(Author):
    """Runs the installed commands, as a host does."""

    def send(self, event, group=0, env=None):
        settings = json.loads((self.repo / ".claude/settings.local.json").read_text())
        command = settings["hooks"][event["hook_event_name"]][group]["hooks"][0]["command"]
        self.done = self.user.run("sh", "-c", command, cwd=self.repo, stdin=json.dumps(event), env=env)
        return json.loads(self.done.stdout or "{}")


@contextmanager
def scripted_gate(user, files=None, **options):
    """A gated repository whose audits run in this process. Yields its author and its lanes."""

    def audit(gate, remark=""):
        return worker.work(gate, True, remark)

    repo = user.repo({"a.py": "total = price\n", **(files or {})})
    switch.switch_on(Repo.find(repo), ["claude"], options)
    lanes = scripted(codex=reviewer)
    with (
        mock.patch.object(run, "_connect", lambda plan: lanes),
        mock.patch.object(outcome, "await_audit", audit),
        mock.patch("signal.alarm"),
    ):
        yield Author(user, repo), lanes
