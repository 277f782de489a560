"""A gated repository's life as a state machine. What is approved is tracked apart from the gate's own state."""

import os
import re
from contextlib import ExitStack
from unittest import mock

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from lanes import UsageError
from lanes.gate import switch
from lanes.gate.gate import Gate
from lanes.gate.status import tree_status
from lanes.runner import appeals
from lanes.testing import failure, finding, listed_ids, reply, ruling
from tests.rig import User, write
from tests.rig.author import scripted_gate

NAMES = st.sampled_from(["a.py", "b.py"])
COMMITS = [
    "git commit -m x",
    "git commit -am x",
    "git add -A && git commit -m x",
    "git add a.py && git commit -m x",
    "git commit -m x a.py",
    "git commit -a --amend --no-edit",
]


class History(RuleBasedStateMachine):
    """Each edit writes a line that was never written before, so a file's content tells its whole story."""

    commits = refusals = steps = 0

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.user = self.stack.enter_context(User())
        self.stack.enter_context(mock.patch.dict(os.environ, self.user.env, clear=True))
        self.author, lanes = self.stack.enter_context(scripted_gate(self.user, {"b.py": "start\n"}))
        self.repo, self.serial, self.down = self.author.repo, 0, set()
        self.seen = {name: set() for name in lanes}
        self.excused, self.accepted = set(), {"total = price", "start"}
        for name, lane in lanes.items():
            lane.steps = [lambda call, name=name: self.review(name, call)]

    def review(self, lane, call):
        """Only Codex sees bugs, and only in the lines that it is shown as added."""
        if lane in self.down:
            return failure("quota")
        added = re.findall(r"^=== (\S+) .*\n@@.*\n(?:-.*\n)?\+1 (.*)", call.prompt, re.MULTILINE)
        self.seen[lane] |= {line for _, line in added}
        present = {(call.cwd / name).read_text().strip() for name in ("a.py", "b.py")} - self.excused
        quoted = dict(zip(listed_ids(call.prompt), re.findall(r'"quote":"(bug\d+)"', call.prompt), strict=True))
        rulings = [ruling(name, "unsure" if line in present else "fixed") for name, line in quoted.items()]
        bugs = [
            (name, line) for name, line in added if "bug" in line and line not in quoted.values() and lane == "codex"
        ]
        return reply(findings=[finding(line, name, 1, quote=line) for name, line in bugs], rulings=rulings)

    def is_cleared(self, line):
        reviewed = all(line in seen for seen in self.seen.values())
        return line in self.accepted or (reviewed and ("bug" not in line or line in self.excused))

    def git(self, command):
        return self.user.run("sh", "-c", command, cwd=self.repo, env=self.author.env)

    def open_findings(self):
        return tree_status(Gate.require(self.repo)).findings

    @rule(name=NAMES, kind=st.sampled_from(["bug", "fine", "fine"]), stage=st.booleans())
    def edit(self, name, kind, stage):
        self.serial += 1
        write(self.repo, {name: f"{kind}{self.serial}\n"})
        if stage:
            self.git(f"git add {name}")

    @rule(down=st.sampled_from([(), (), ("codex",), ("claude",)]))
    def outage(self, down):
        self.down = set(down)

    @rule(prompted=st.booleans())
    def stop(self, prompted):
        if prompted:
            self.author.prompt()
        if "agent-turn: approved" in self.author.stop().get("systemMessage", ""):
            assert all(self.is_cleared((self.repo / name).read_text().strip()) for name in ("a.py", "b.py"))

    @rule(command=st.sampled_from(COMMITS))
    def commit(self, command):
        assert not self.author.permit("Bash", command=command)[0]
        done = self.git(command)
        History.refusals += "agent-turn refused" in done.stderr
        History.commits += done.returncode == 0

    @precondition(lambda self: self.serial)
    @rule(how=st.sampled_from(["waive", "dispute", "convincing dispute"]))
    def answer(self, how):
        gate = Gate.require(self.repo)
        for found in self.open_findings()[:1]:
            try:
                if how == "waive":
                    appeals.waive(gate.repo, gate.reports, [found.id], how)
                else:
                    appeals.dispute(gate.repo, gate.reports, found.id, how)
            except UsageError as refusal:  # A waived finding is open again once its code changes, before any review.
                assert "reviewed first" in str(refusal)
                assert found.title in self.excused | self.accepted
            self.excused |= {found.title} if how != "dispute" else set()

    @rule()
    def accept(self):
        switch.accept(Gate.require(self.repo), "Seen.")
        self.accepted |= {(self.repo / name).read_text().strip() for name in ("a.py", "b.py")}

    @rule(branch=st.sampled_from(["main", "side"]), by_person=st.booleans())
    def switch_branch(self, branch, by_person):
        command = f"git switch {branch} || git switch -c {branch}"
        if by_person or not self.author.permit("Bash", command=command)[0]:
            self.git(command)
        if by_person:
            self.author.prompt()

    @rule(command=st.sampled_from(["git rebase main || git rebase --abort", "git reset --soft HEAD~", "git stash"]))
    def rewrite(self, command):
        if not self.author.permit("Bash", command=command)[0]:
            self.git(command)

    @invariant()
    def every_committed_line_was_approved_or_accepted(self):
        History.steps += 1
        lines = re.findall(r"^\+(\w.*)", self.git("git log -p --branches").stdout, re.MULTILINE)
        assert lines
        assert all(map(self.is_cleared, lines))

    def teardown(self):
        self.stack.close()
