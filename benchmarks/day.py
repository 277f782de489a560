"""A working day under the gate, with the real Claude Code on a terminal: `python -m benchmarks.day [GATE OPTION...]`.

The agent and the lanes are scripted, and a lane's call takes four seconds. After each turn the person asks something
at once, and then reads until the lanes are idle. A turn is a wait if anything was held for as long as a call takes.

`--companion path/to/codex-companion.mjs` plays the same day under the companion's gate in place of ours.
"""

import json
import re
import sys
import time
from itertools import pairwise
from pathlib import Path

from lanes.testing import finding, listed_ids, reply, ruling
from tests.rig import Rig, prompt_of, write
from tests.rig.terminal import Terminal

CALL_SECONDS = 4
FILES = {
    "stats.py": "def mean(values):\n    return sum(values) / len(values)\n",
    "CHANGES.md": "# Changes\n",
    ".gitignore": "__pycache__\n",
}
SET_UP = """git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q
git branch -qu origin/main; git switch -qc guard
git clone -q ../origin.git ../mate; cd ../mate; echo hi > GUIDE.md; git add .; git commit -qm Guide; git push -q"""
TEST = "from stats import mean\ndef test_empty():\n    assert mean([]) == 0\n"
GUARD = "def mean(values):\n    if not values:\n        return 0\n    return sum(values) / len(values)\n"
DAY = {
    "Why does mean crash?": ["cat stats.py"],
    "Write the failing test only.": [f"printf '{TEST}' > test_stats.py"],
    "Fix it.": [f"printf '{GUARD}' > stats.py"],
    "Add a comment on why.": ["sed -i '2i\\    # Reports may be emtpy.' stats.py"],
    "Correct the typo.": ["sed -i s/emtpy/empty/ stats.py"],
    "Add it to the changelog.": ["echo '- An empty mean is 0.' >> CHANGES.md"],
    "Is this thread-safe?": [],
    "Write your notes to NOTES.md.": ["echo notes > NOTES.md"],
    "Run the tests and commit.": ["git add test_stats.py", "pytest -q -p no:cacheprovider && git commit -qam Guard"],
    "Delete NOTES.md.": ["rm NOTES.md"],
    "Push.": ["git push -qu origin HEAD"],
    "Reword the changelog, amend and push.": [
        "sed -i 's/is 0/is zero/' CHANGES.md",
        "git commit -qa --amend --no-edit && git push -qf",
    ],
    "Rebase on main and push.": ["git fetch -q && git rebase -q origin/main", "git push -qf"],
    "Add a debug print.": ["sed -i '2i\\    print(values)' stats.py"],
    "Take the print out again.": ["git checkout stats.py"],
    "What is left to do?": [],
}


ANSWER = "The answer to that question."


class Day:
    def __init__(self):
        self.calls = 0
        self.running = []
        self.steps = []
        self.question = ""
        self.was_asked = False
        self.times = []

    def switch_on(self, rig, repo, *options):
        rig.run("agent-turn", "gate", "on", *options, cwd=repo).check_returncode()

    def spend_a_call(self, request):
        self.calls += 1
        self.running.append(request)
        time.sleep(CALL_SECONDS)
        self.running.pop()

    def lane(self, request):
        self.spend_a_call(request)
        prompt = prompt_of(request)
        has_print = re.search(r"\+\d+ +print\(values\)", prompt)
        if names := listed_ids(prompt):
            return reply(rulings=[ruling(name, "confirm" if has_print else "fixed") for name in names])
        left_in = finding("A debug print is left", "stats.py", 2, severity="warning", quote="print(values)")
        return reply("needs-attention", [left_in]) if has_print else reply()

    def claude(self, request):
        tools = [tool["name"] for tool in request.get("tools") or []]
        if "StructuredOutput" in tools:
            return self.lane(request)
        if not tools:
            return {"text": "A title"}
        if not self.was_asked:
            self.times.append(time.monotonic())
        self.was_asked = self.was_asked or self.question in json.dumps(request["messages"])
        return self.steps.pop(0) if self.steps else {"text": ANSWER}

    def turn(self, terminal, prompt, commands):
        """Returns whether the person waited."""
        self.question = f"A question after: {prompt}"
        self.was_asked = False
        self.times = []
        self.steps = [*({"tool": "Bash", "input": {"command": command}} for command in commands), {"text": "Done."}]
        terminal.say(prompt)
        assert terminal.wait(60, lambda: not self.steps), prompt
        terminal.say(self.question)
        assert terminal.wait(60, lambda: self.was_asked), prompt
        while terminal.wait(2, lambda: self.running):
            terminal.wait(60, lambda: not self.running)
        return any(later - earlier >= CALL_SECONDS for earlier, later in pairwise(self.times))


class CompanionDay(Day):
    def switch_on(self, rig, repo, _, companion):
        # The address leads nowhere, so that the companion starts no broker that would outlive the run.
        rig.env |= {"CODEX_COMPANION_APP_SERVER_ENDPOINT": f"unix:{rig.root}/none", "TMPDIR": str(rig.root)}
        rig.run("node", companion, "setup", "--enable-review-gate", cwd=repo).check_returncode()
        hook = {"type": "command", "command": f"node '{Path(companion).with_name('stop-review-gate-hook.mjs')}'"}
        write(rig.home, {".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})})

    def lane(self, request):
        """The question after a turn only measures the wait, so its review is not held against the companion."""
        if ANSWER not in json.dumps(request):
            self.spend_a_call(request)
        return {"text": "ALLOW: Scripted."}


def main(*options):
    day = CompanionDay() if "--companion" in options else Day()
    with Rig() as rig:
        repo = rig.repo(FILES)
        rig.run("sh", "-ec", SET_UP, cwd=repo).check_returncode()
        day.switch_on(rig, repo, *options)
        rig.answer("claude", day.claude)
        rig.answer("codex", day.lane)
        with Terminal(rig, repo) as terminal:
            waits = [prompt for prompt, commands in DAY.items() if day.turn(terminal, prompt, commands)]
        assert "is zero" in rig.git(rig.root / "origin.git", "show", "guard:CHANGES.md")
        assert "GUIDE.md" in rig.git(rig.root / "origin.git", "ls-tree", "guard")
    print(f"{len(DAY)} turns, scripted: {day.calls} calls, {len(waits)} waits {waits}")


if __name__ == "__main__":
    main(*sys.argv[1:])
