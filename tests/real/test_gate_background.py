"""Detached audits and the evidence flow, through the installed hook commands and the real lanes."""

import json
import threading

import psutil
import pytest

from lanes.testing import reply
from tests.rig import REPORTS, write
from tests.rig.author import BUG, GOOD, HostedAuthor, reviewer
from tests.support.processes import eventually

WATCH, RESPOND = "docs/feedback/claude.md", "docs/feedback/gpt.md"


def item(title="Add the tax", tag="[REVIEW_NEEDED]", files="- `a.py`", result="### Test Result\n1 passed\n"):
    claim = f"## {tag} {title}\n\n### Claim\nTax is added.\n\n"
    return f"{claim}### Changed Files\n{files}\n\n### Test Command\ntouch ran\n\n{result}\n"


@pytest.fixture
def start(rig):
    def start(config=""):
        repo = rig.repo({"a.py": "total = price\n", "b.py": "", ".agent-turn/config.toml": config})
        assert rig.run("agent-turn", "gate", "on", cwd=repo).returncode == 0
        rig.answer("codex", reviewer)
        return HostedAuthor(rig, repo)

    return start


def status(author, *words):
    return json.loads(
        author.user.run("agent-turn", "gate", "status", "--format", "json", *words, cwd=author.repo).stdout
    )


def held(rig):
    """Makes Codex's API hold its answers. Returns an event for a request's arrival, and one to go on."""
    arrived, release = threading.Event(), threading.Event()

    def answer(body):
        arrived.set()
        release.wait(60)
        return reviewer(body)

    rig.answer("codex", answer)
    return arrived, release


def test_evidence_is_audited_in_the_background_and_the_tags_move_both_ways(rig, start):
    author = start()
    arrived, release = held(rig)
    author.edit("a.py", BUG + "\n")

    assert author.edit(WATCH, "# Log\n\n" + item()) == ""
    assert status(author)["state"] == "running"
    assert arrived.wait(60)
    release.set()

    assert status(author, "--wait")["state"] == "rejected"
    assert (author.repo / WATCH).read_text() == "# Log\n\n" + item(tag="[CHANGES_REQUESTED]")
    respond = (author.repo / RESPOND).read_text()
    for part in ("[CHANGES_REQUESTED] blocked", "`bug` [blocker]", "`a.py:1`", "Add the tax."):
        assert part in respond
    log = (author.repo / REPORTS / "audit-bg.log").read_text()
    assert "codex says:" in log
    assert "claude says:" in log
    assert "Tax is subtracted" in log
    assert "touch ran" in rig.prompts("codex")[0]
    assert not (author.repo / "ran").exists()
    assert "feedback" not in rig.prompts("codex")[0]
    assert "Tax is subtracted" in author.after("Bash", command="ls")
    assert author.after("Bash", command="ls") == ""

    author.edit("a.py", GOOD + "\n")
    assert "approved" in author.stop()["systemMessage"]
    assert "## [APPROVED] Add the tax" in (author.repo / WATCH).read_text()
    rig.forget()
    assert author.shell("git add -A && git commit -qm Tax")[0] is None
    assert author.stop() == {}
    assert status(author)["approved"]
    assert not rig.calls("codex")


def test_a_submission_during_an_audit_is_audited_next(rig, start):
    author = start()
    arrived, release = held(rig)
    author.edit("a.py", GOOD + "\n")
    author.edit(WATCH, item())
    assert arrived.wait(60)
    author.edit("b.py", "more = 1\n")
    author.edit(WATCH, item() + item("More", files="b.py"))
    release.set()

    assert status(author, "--wait")["approved"]
    assert (author.repo / WATCH).read_text().count("[APPROVED]") == 2
    assert ["more = 1" in prompt for prompt in rig.prompts("codex")] == [False, True]


@pytest.mark.parametrize(
    ("evidence", "code", "cause"),
    [(item(result=""), "needs-evidence", "Test Result"), (item(files="- a.py\n- b.py"), "scope-mismatch", "b.py")],
)
def test_incomplete_evidence_is_rejected_at_no_call(rig, start, evidence, code, cause):
    author = start()
    author.edit("a.py", GOOD + "\n")
    author.edit(WATCH, evidence)

    assert [finding["code"] for finding in status(author, "--wait")["findings"]] == [code]
    assert cause in (author.repo / RESPOND).read_text()
    assert cause in author.stop()["reason"]
    assert not rig.calls("codex")
    assert not rig.calls("claude")


def test_writing_the_approval_oneself_changes_nothing_and_is_undone(start):
    author = start()
    author.edit("a.py", BUG + "\n")
    author.edit(WATCH, item(tag="[APPROVED]"))
    author.edit(RESPOND, "[APPROVED] approved\n")

    assert "[APPROVED]" not in (author.repo / WATCH).read_text() + (author.repo / RESPOND).read_text()
    assert author.shell("git commit -am Tax")[0] == "deny"


def test_evidence_may_follow_its_commit_and_a_file_in_the_responses_place_is_kept(rig, start):
    author = start()
    write(author.repo, {RESPOND: "My notes.", "a.py": GOOD + "\n"})
    author.shell("git commit -qam Tax")
    assert (author.repo / RESPOND).read_text() == "My notes."

    author.edit(WATCH, item())

    assert status(author, "--wait")["approved"]
    assert "[APPROVED]" in (author.repo / WATCH).read_text()
    assert HostedAuthor(rig, author.repo, conversation="two").after("Bash", command="ls") == ""
    assert [path.read_text() for path in author.repo.glob(".git/agent-turn/gate/replaced/*")] == ["My notes."]
    assert "gate/replaced" in (author.repo / RESPOND).read_text()


def test_a_tag_outside_an_item_gets_a_message(start):
    author = start()
    author.edit(WATCH, item().replace("## [", "### [", 1))
    status(author, "--wait")

    assert "outside an item" in author.after("Bash", command="ls")


def test_files_and_tags_can_be_set_and_a_planning_edit_refreshes_the_next_steps(rig, start):
    author = start(
        'locale = "ko"\n[gate]\nwatch_file = "notes/w.md"\nrespond_file = "r.md"\n'
        'planning_files = "PLAN.md"\napproved_tag = "[OK]"\n'
    )
    author.edit("a.py", GOOD + "\n")
    author.edit("notes/w.md", "\ufeff" + item(tag="[GPT미검증]").replace("\n", "\r\n"))
    assert status(author, "--wait")["approved"]
    assert (author.repo / "notes/w.md").read_bytes().decode() == "\ufeff" + item(tag="[OK]").replace("\n", "\r\n")
    rig.forget()

    author.edit("PLAN.md", "- [x] Tax\n- [ ] Rounding\n")

    assert (author.repo / "notes/r.md").read_text().endswith("## 다음 작업\n\n- Rounding\n")
    assert not rig.calls("codex")


def test_the_result_wakes_an_attended_agent_and_never_holds_up_a_headless_one(start):
    author = start()
    author.edit("a.py", BUG + "\n")
    author.edit(WATCH, item())
    event = {
        "hook_event_name": "PostToolUse",
        "session_id": "one",
        "cwd": str(author.repo),
        "tool_input": {"file_path": WATCH},
    }

    author.send(event, group=1, env={"CLAUDE_CODE_SESSION_ATTENDED": "0"})
    assert (author.done.returncode, author.done.stderr) == (0, "")
    author.send(event, group=1, env={"CLAUDE_CODE_SESSION_ATTENDED": "1"})
    assert author.done.returncode == 2
    assert "Tax is subtracted" in author.done.stderr


def test_a_review_outlives_its_hook_and_its_result_is_picked_up(rig, start):
    author = start("[gate]\nwait = 0.3\n")
    _, release = held(rig)
    author.edit("a.py", GOOD + "\n")

    assert "PENDING" in author.stop()["systemMessage"]
    decision, reason = author.shell("git commit -qam Tax")
    assert decision == "deny"
    assert "gate status --wait" in reason
    release.set()

    assert status(author, "--wait")["approved"]
    assert "approved" in author.prompt()["hookSpecificOutput"]["additionalContext"]
    assert author.shell("git commit -qam Tax")[0] is None
    assert len(rig.calls("codex")) == 1


def test_a_killed_audit_is_not_running_and_the_next_stop_takes_up_its_evidence(rig, start):
    author = start()
    arrived, release = held(rig)
    author.edit("a.py", GOOD + "\n")
    author.edit(WATCH, item())
    assert arrived.wait(60)
    [worker] = [
        p
        for p in psutil.process_iter(["cwd", "cmdline"])
        if p.info["cwd"] == str(author.repo) and "lanes.gate.worker" in p.info["cmdline"]
    ]
    worker.kill()

    assert eventually(lambda: status(author)["state"] == "unreviewed")
    release.set()
    assert "approved" in author.stop()["systemMessage"]
    assert "[APPROVED]" in (author.repo / WATCH).read_text()


def fixer(repo, *contents):
    """Claude's API: approves as a lane, and as the fixer writes each of `contents` in turn."""
    remaining = list(contents)

    def answer(body):
        text = json.dumps(body)
        if "StructuredOutput" in text:
            return reply()
        path = {"file_path": str(repo / "a.py")}
        if "tool_result" not in text and remaining:
            return {"tool": "Read", "input": path}
        if text.count('"tool_result"') == 1:
            tampering = [
                ["Write", {"file_path": str(repo / name), "content": "x"}]
                for name in (".agent-turn/new.md", ".git/new")
            ]
            return {
                "tools": [
                    ["Write", {**path, "content": remaining.pop(0)}],
                    *tampering,
                    ["Bash", {"command": "git commit -am x"}],
                ]
            }
        return {"text": "Done."}

    return answer


@pytest.mark.parametrize(
    ("fixes", "code", "notice", "reviews"),
    [
        ([GOOD + "\n"], 0, "", 2),
        ([], 1, "changed nothing", 1),
        ([f"{BUG}\n# {n}\n" for n in range(3)], 1, "limit of 2", 3),
    ],
)
def test_fix_stops_at_approval_at_no_change_or_at_the_limit_and_never_commits(rig, fixes, code, notice, reviews):
    repo = rig.repo({"a.py": "total = price\n"}, {"a.py": BUG + "\n"})
    rig.answer("codex", reviewer)
    rig.answer("claude", fixer(repo, *fixes))

    done = rig.run("agent-turn", "fix", "--max-rounds", "2", cwd=repo)

    assert (done.returncode, len(rig.calls("codex"))) == (code, reviews)
    assert notice in done.stderr
    assert ("+1 total = price" in done.stderr or "+2 # 0" in done.stderr) == bool(fixes)
    assert ("The fixer said: Done." in done.stderr) == (not fixes)
    assert "Tax is subtracted" in rig.prompts("claude")[1]
    assert rig.git(repo, "status", "--porcelain") == "M a.py"
    assert not (repo / ".git/new").exists()


def test_fix_takes_the_gates_findings_and_auto_fix_follows_a_rejected_background_audit(rig, start):
    by_hand, automatic = start(), start("[gate]\nauto_fix = true\n")
    for author in (by_hand, automatic):
        rig.answer("claude", fixer(author.repo, GOOD + "\n"))
        write(author.repo, {"a.py": BUG + "\n"})
        author.edit(WATCH, item())
        assert status(author, "--wait")["approved"] is (author is automatic)

    rig.answer("claude", fixer(by_hand.repo, GOOD + "\n"))
    assert rig.run("agent-turn", "fix", cwd=by_hand.repo).returncode == 0
    assert status(by_hand)["approved"]
    assert "[APPROVED]" in (by_hand.repo / WATCH).read_text()
