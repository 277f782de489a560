"""Bytes, waiting time and hook delay, beside the plain recipe: `python -m benchmarks.speed [COMPANION]`.

COMPANION is the path of `codex-companion.mjs`. The CLIs are real and the models scripted. Each time is a
median of runs that take turns with the runs it is compared to.
"""

import json
import os
import statistics
import sys
import time
from itertools import count
from unittest import mock

from lanes import review
from lanes.testing import finding, reply
from tests.rig import Rig, prompt_of, rule_all, write
from tests.rig.author import HostedAuthor

WITHOUT_COMPANION = 1.9
"""How much longer the recipe takes than plain `codex exec` and `claude -p`."""
MODELS = {"reviewer": ("gpt-5.5", "claude-opus-4-8"), "ci-regression-auditor": ("gpt-5.4-mini", "claude-sonnet-4-6")}
LANES = ("codex", "claude")
serial = count(2)


def report(name, ours, theirs, target, unit="s"):
    met = "" if target is None else f"at most {target}: {'met' if ours / theirs <= target else 'MISSED'}"
    print(f"{name:<62} {ours:>8.3f} / {theirs:>8.3f} {unit:<2} = {ours / theirs:5.2f}  {met}", flush=True)


def medians(runs, **cases):
    times = {name: [] for name in cases}
    for _ in range(runs + (runs > 1)):  # the first is a warm-up
        for name, case in cases.items():
            started = time.perf_counter()
            case()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken[-runs:]) for name, taken in times.items()}


def interfaces(rig):
    def command(repo, env=None, **options):
        words = [word for key, value in options.items() for word in (f"--{key}", value) if word is not True]
        return rig.review(repo, *words, env=env)[1]["verdict"]

    def api(repo, env=None, **options):
        with mock.patch.dict(os.environ, env or {}):
            return review(cwd=repo, **options).verdict

    return {"command": command, "review()": api}


def one_line(rig):
    return rig.repo({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"})


def recipe(rig, repo, companion, role="reviewer"):
    codex_model, claude_model = MODELS[role]
    diff = "Review this change.\n" + rig.git(repo, "diff")
    if companion:
        env = {"CODEX_COMPANION_APP_SERVER_ENDPOINT": f"unix:{rig.root}/none", "TMPDIR": str(rig.root)}
        first = rig.run("node", companion, "adversarial-review", "--json", "--model", codex_model, cwd=repo, env=env)
    else:
        first = rig.run("codex", "exec", "-m", codex_model, "-", cwd=repo, stdin=diff)
    second = rig.run("claude", "-p", "--model", claude_model, cwd=repo, stdin=diff)
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr


def first_requests(rig):
    sent = sum(rig.calls(lane)[0]["bytes"] for lane in LANES) / 1000
    rig.forget()
    return sent


def request_bytes(rig, companion):
    both = {"ours": 0, "theirs": 0}
    for role in MODELS:
        repo = one_line(rig)
        recipe(rig, repo, companion, role)
        theirs = first_requests(rig)
        ours = []
        for transport in ("exec", "companion")[: 1 + bool(companion)]:
            rig.review(repo, "--role", role, "--fresh", "--codex", transport, env={"CODEX_COMPANION": companion})
            ours.append(first_requests(rig))
            report(f"first requests, {role}, {transport}", ours[-1], theirs, None, "kB")
        both["ours"] += max(ours)
        both["theirs"] += theirs
    report("first requests, both roles together, the larger transport", *both.values(), 0.55, "kB")


def whole_review(rig, companion):
    repo, plain = one_line(rig), one_line(rig)

    def ours(run, **env):
        write(repo, {"a.py": f"x = {next(serial)}\n"})
        assert run(repo, env, fresh=True) == "approved"

    cases = {name: lambda run=run: ours(run) for name, run in interfaces(rig).items()}
    if companion:
        cases["command, through the companion"] = lambda: ours(interfaces(rig)["command"], CODEX_COMPANION=companion)
    times = medians(21, recipe=lambda: recipe(rig, plain, companion), **cases)
    theirs = times.pop("recipe") * (1 if companion else WITHOUT_COMPANION)
    for name, taken in times.items():
        report(f"one line, instant models, {name}", taken, theirs, None)


def cross_mode(rig):
    def slow(lane, title):
        def answer(body):
            time.sleep(10)
            if not title or '{"id":"F-' in prompt_of(body):
                return rule_all("unsure")(body)
            return reply("blocked", [finding(title, "a.py", 1)])

        rig.answer(lane, answer)

    for name, run in interfaces(rig).items():
        times = {}
        for mode, calls, titles in (("sequential", 2, "  "), ("cross", 2, "  "), ("cross", 4, ("Leak", "Crash"))):
            for lane, title in zip(LANES, titles, strict=True):
                slow(lane, title.strip())
            repo = one_line(rig)
            rig.forget()
            times[mode, calls] = medians(1, case=lambda run=run, repo=repo, mode=mode: run(repo, mode=mode))["case"]
            assert sum(len(rig.calls(lane)) for lane in LANES) == calls
        report(f"cross against sequential, clean, {name}", times["cross", 2], times["sequential", 2], None)
        report(f"cross against sequential, four calls, {name}", times["cross", 4], times["sequential", 2], None)


def rounds(rig):
    def sent(run, repo, verdict):
        rig.forget()
        assert run(repo) == verdict
        return [sum(call["bytes"] for call in rig.calls(lane)) for lane in LANES]

    for name, run in interfaces(rig).items():
        for lane in LANES:
            rig.answer(lane, rule_all("fixed"))
        repo = one_line(rig)
        sent(run, repo, "approved")
        fixed = sum(
            call["bytes"] - len(json.dumps(prompt_of(call["body"]))) for lane in LANES for call in rig.calls(lane)
        )
        print(f"the same tree again, {name}: {sum(sent(run, repo, 'approved'))} bytes sent")

        lines = [f"    total_{n} = price_{n} * rate + fee\n" for n in range(2000)]
        repo = rig.repo({}, {"a.py": "".join(lines)})
        rig.answer("codex", reply("blocked", [finding("Fee is added twice", "a.py", 1000)]), rule_all("fixed"))
        first = sum(sent(run, repo, "blocked"))
        lines[998:1003] = [line.replace(" + fee", "") for line in lines[998:1003]]
        write(repo, {"a.py": "".join(lines)})
        second = sum(sent(run, repo, "approved"))
        report(
            f"5-line fix to 2,000 lines, less the fixed part, {name}",
            (second - fixed) / 1000,
            (first - fixed) / 1000,
            0.25,
            "kB",
        )

        repo = one_line(rig)
        rig.answer("claude", {"status": 400, "message": "Your credit balance is too low"}, reply())
        sent(run, repo, "error")
        print(f"after the second lane's quota error, {name}: {sent(run, repo, 'approved')[0]} bytes to the first")


def hooks(rig):
    config = '[[checks]]\nname = "lint"\npaths = ["*.js"]\ncommand = "true"\n'
    repo = rig.repo({"a.py": "x = 1\n", ".agent-turn/config.toml": config}, {"a.py": "x = 2\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    author = HostedAuthor(rig, repo)
    settings = json.loads((repo / ".claude/settings.local.json").read_text())
    # Reading the variables anew for each event would be counted as the hook's time.
    mock.patch.object(HostedAuthor, "env", settings["env"]).start()

    def node():
        rig.run("sh", "-c", "node -e 0")

    cases = {
        "before `ls`": lambda: author.permit("Bash", command="ls"),
        "after `ls`": lambda: author.after("Bash", command="ls"),
        "before an unrelated edit": lambda: author.permit("Edit", file_path=str(repo / "a.py")),
        "after an unrelated edit": lambda: author.after("Edit", file_path=str(repo / "a.py")),
        "before `git status`": lambda: author.permit("Bash", command="git status"),
        "at a prompt": author.prompt,
        "at a stop that changed nothing": author.stop,
    }
    times = medians(31, node=node, **cases)
    for name in cases:
        report(f"hook {name}, against node -e 0", times[name], times["node"], None if name.startswith("at") else 1)
    submitting = []
    for number in range(11):
        evidence = f"## [REVIEW_NEEDED] Item {number}\nClaim: c\nChanged Files: a.py\nTest Command: t\nTest Result: r\n"
        submitting.append(
            medians(1, node=node, hook=lambda text=evidence: author.edit("docs/feedback/claude.md", text))
        )
        assert "Approved" in rig.run("agent-turn", "gate", "status", "--wait", cwd=repo).stdout
    ours, theirs = (statistics.median(times[name] for times in submitting) for name in ("hook", "node"))
    report("hook that submits evidence, against node -e 0", ours, theirs, None)


def main(companion="", *only):
    for case in (request_bytes, whole_review, rounds, hooks, cross_mode):
        if not only or case.__name__ in only:
            with Rig() as rig, mock.patch.dict(os.environ, rig.env, clear=True):
                case(rig, *([companion] if case in (request_bytes, whole_review) else []))


if __name__ == "__main__":
    main(*sys.argv[1:])
