"""What the real CLIs tell of a call beside its answer: the tools that it uses, and the quota that is left."""

import threading
import time

import pytest

from lanes import review
from lanes.result import Quota
from lanes.runner.prepare import prepare
from lanes.runner.run import run
from lanes.runner.watcher import Watcher
from lanes.testing import reply
from tests.rig import CLIS, as_step
from tests.rig.companion import use_transport
from tests.support.clis import script

SOON = int(time.time()) + 7_200
LATER = SOON + 200_000


@pytest.fixture
def repo(rig):
    return rig.repo({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"})


@pytest.fixture(params=["claude", "exec", "companion"])
def lane(request, rig):
    """The lane's name, for each way in which a CLI is reached."""
    use_transport(rig, request.param)
    return "claude" if request.param == "claude" else "codex"


def limit_headers(percent_used):
    """Of both providers, for the short window. The long one is at 80%."""
    return {
        "anthropic-ratelimit-unified-status": "allowed" if percent_used < 100 else "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": str(SOON),
        "anthropic-ratelimit-unified-5h-utilization": str(percent_used / 100),
        "anthropic-ratelimit-unified-5h-reset": str(SOON),
        "anthropic-ratelimit-unified-7d-utilization": "0.8",
        "anthropic-ratelimit-unified-7d-reset": str(LATER),
        "x-codex-primary-used-percent": str(percent_used),
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(SOON),
        "x-codex-secondary-used-percent": "80",
        "x-codex-secondary-window-minutes": "10080",
        "x-codex-secondary-reset-at": str(LATER),
    }


class Follower(Watcher):
    follows_tools = True

    def __init__(self):
        self.activities = []
        self.has_heard = threading.Event()

    def uses_tool(self, lane, activity):
        self.activities.append(activity)
        self.has_heard.set()


def test_a_tool_is_named_while_the_call_runs_with_its_path_relative_to_the_checkout(rig, repo, lane):
    follower = Follower()
    heard_in_time = []

    def read(body):
        [path] = rig.home.glob(".cache/agent-turn/checkouts/*/*/tree/a.py")
        if lane == "claude":
            return {"tool": "Read", "input": {"file_path": str(path)}}
        return {"shell": f"rg -n 'x =' {path}"}

    def answer(body):
        heard_in_time.append(follower.has_heard.wait(60))
        return reply()

    rig.answer(lane, read, answer)

    run(prepare(None, None, {"cwd": repo, "agent": lane}), follower)

    assert follower.activities == ["Read a.py" if lane == "claude" else "rg -n 'x =' a.py"]
    assert heard_in_time == [True]


def test_claude_code_prints_plain_json_when_nobody_follows_it(rig, repo, monkeypatch):
    spy = script(rig, "spy", f'echo "$@" > {rig.root}/arguments; exec {CLIS}/claude "$@"')
    monkeypatch.setenv("AGENT_TURN_CLAUDE_PATH", spy)

    review(cwd=repo, agent="claude")

    assert "--output-format json " in (rig.root / "arguments").read_text()


def test_the_quota_that_is_left_is_recorded(rig, repo, lane):
    rig.answer(lane, lambda body: {**as_step(lane, body, reply()), "headers": limit_headers(37)})

    assert review(cwd=repo, agent=lane).lanes[0].quota == [Quota("5h", 63, SOON), Quota("7d", 20, LATER)]


def test_a_provider_that_reports_no_limits_gives_no_quota(repo, lane):
    assert review(cwd=repo, agent=lane).lanes[0].quota == []


def test_a_used_up_quota_has_its_reset_to_the_second(rig, repo, lane):
    refusal = {"status": 429, "type": "rate_limit_error", "body": {"error": {"type": "usage_limit_reached"}}}
    rig.answer(lane, {**refusal, "headers": limit_headers(100)})

    assert review(cwd=repo, agent=lane).lanes[0].error.resets_at == SOON
