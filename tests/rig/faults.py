"""Seeded fault campaigns. Each asserts as it goes, and returns its counts. Tests run a slice, benchmarks all."""

import contextlib
import errno
import gc
import json
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from lanes import AgentTurnError, hook, review, testing
from lanes.gate.evidence import read_items, retag
from lanes.testing import finding, listed_ids, reply, ruling, scripted
from tests.rig import PROJECT, REPORTS, prompt_of, write


def judge(request):
    """Blocks on an added line that says `bug`, and finds it fixed once that line is removed."""
    prompt = prompt_of(request) if isinstance(request, dict) else request.prompt
    added = re.findall(r"^\+1 (\w+)$", prompt, re.MULTILINE)
    quoted = dict(zip(listed_ids(prompt), re.findall(r'"quote":"(\w+)"', prompt), strict=True))
    rulings = [ruling(name, "unsure" if line in added or not added else "fixed") for name, line in quoted.items()]
    bugs = [finding(line, "a.py", 1, quote=line) for line in added if "bug" in line and line not in quoted.values()]
    return reply(findings=bugs, rulings=rulings)


def finished_rounds(repo):
    return {path: path.read_bytes() for path in repo.glob(f"{REPORTS}/artifacts/*/*/rounds/*/result.json")}


def assert_intact(repo, earlier, buggy):
    """Earlier records open unchanged, and whatever reads as this round's approval is a true one."""
    assert earlier.items() <= finished_rounds(repo).items()
    testing.assert_records_valid(repo)
    last = max(int(path.parent.name) for path in earlier)
    [session] = json.loads((repo / REPORTS / "session_registry.json").read_text())["sessions"].values()
    results = [json.loads(path.read_text()) for path in repo.glob(f"{REPORTS}/artifacts/**/result.json")]
    approvals = [one for one in results if one["round"] > last and one["verdict"] == "approved"]
    assert not (buggy and approvals)
    assert all([lane["verdict"] for lane in one["lanes"]] == ["approved"] * 2 for one in approvals)
    assert session["round"] == last or session["status"] != "approved" or approvals


def kills(rig, runs, seed=1):
    """The command, with the real CLIs, killed at a random moment."""
    chance, counts, repo = random.Random(seed), Counter(), rig.repo({"a.py": "start\n"}, {"a.py": "first\n"})
    for lane in ("codex", "claude"):
        rig.answer(lane, judge)
    started = time.monotonic()
    rig.review(repo)
    duration = time.monotonic() - started
    for number in range(runs):
        buggy, earlier = chance.random() < 0.5, finished_rounds(repo)
        write(repo, {"a.py": f"{'bug' if buggy else 'fine'}{number}\n"})
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["agent-turn"], cwd=repo, env=rig.env, **quiet) as victim:
            time.sleep(chance.uniform(0.15, 1.0) * duration)
            victim.kill()
        counts["killed" if victim.returncode < 0 else "finished first"] += 1
        assert_intact(repo, earlier, buggy)
        started = time.monotonic()
        _, result = rig.review(repo)
        assert result["verdict"] == ("blocked" if buggy else "approved"), result
        counts[f"next run made {sum(lane['usage']['calls'] for lane in result['lanes'])} calls"] += 1
        duration = time.monotonic() - started if not result["lanes"][0]["reused"] else duration
    return counts


def failing_writes(user, error=errno.ENOSPC):
    """Our first write fails, and all after it; then our second; and so on until a review gets through."""
    counts, repo = Counter(), user.repo({"a.py": "start\n"}, {"a.py": "first\n"})
    review(cwd=repo, agents=scripted())
    opener = Path.open
    for allowed in range(200):
        buggy, earlier, left = allowed % 2 == 0, finished_rounds(repo), [allowed]
        write(repo, {"a.py": f"{'bug' if buggy else 'fine'}{allowed}\n"})

        def failing(path, mode="r", *rest, left=left, **more):
            left[0] -= "r" not in mode
            if left[0] < 0 and "r" not in mode:
                raise OSError(error, "The disk refuses", str(path))
            return opener(path, mode, *rest, **more)

        with mock.patch.object(Path, "open", failing):
            try:
                review(cwd=repo, agents=scripted(judge, judge))
                return counts
            except AgentTurnError as refusal:
                assert "The disk refuses" in str(refusal)
        counts["refused"] += 1
        assert_intact(repo, earlier, buggy)
        assert review(cwd=repo, agents=scripted(judge, judge)).approved is not buggy
    raise AssertionError("no review got through")


def crowd(user, reviews, trees):
    """Processes review at once, in one repository's work trees, into one reports folder, amid edits."""
    repo = user.repo({"a.py": "start\n"})
    folders = [repo, *(user.root / f"tree{number}" for number in range(1, trees))]
    for number, folder in enumerate(folders):
        if number:
            user.git(repo, "worktree", "add", folder)
        write(folder, {"a.py": f"tree{number}\n"})
    done, log = threading.Event(), user.root / "calls.log"

    def keep_editing():
        while not done.wait(0.02):
            for number, folder in list(enumerate(folders))[1:]:
                write(folder, {"a.py": f"tree{number}_{time.monotonic_ns()}\n"})

    def one(number):
        code = f"from tests.rig.faults import one_of_a_crowd as run; run({number}, {str(log)!r})"
        return user.run(
            sys.executable, "-c", code, cwd=folders[number % trees], env={"PYTHONPATH": str(PROJECT)}, timeout=600
        )

    with ThreadPoolExecutor(reviews + 1) as pool:
        pool.submit(keep_editing)
        try:
            results = list(pool.map(one, range(reviews)))
        finally:
            done.set()
    assert [result.stdout for result in results] == ["approved\n"] * reviews, [r.stderr for r in results]
    events = [json.loads(line) for line in (user.root / "shared/events.jsonl").read_text().splitlines()]
    assert Counter(event["event"] for event in events) == {"agent-turn": 2 * reviews, "dual-lane-final": reviews}
    assert len({event["result"] for event in events if "result" in event}) == reviews
    testing.assert_records_valid(user.root, "shared")
    calls = log.read_text().splitlines()
    assert calls.count(str(repo)) == 2  # nobody edits that one, so its requests are identical
    return Counter(reviews=reviews, events=len(events), calls=len(calls), identical=len(range(0, reviews, trees)))


def one_of_a_crowd(number, log):
    def look(call):
        with open(log, "a") as file:
            file.write(f"{Path.cwd()}\n")
        for _ in range(2):
            shown = re.findall(r"^\+1 (\w+)$", call.prompt, re.MULTILINE)
            assert (call.cwd / "a.py").read_text().split() == shown, (shown, call.prompt)
            time.sleep(0.1)
        return reply()

    shared = Path(log).with_name("shared")
    print(review(session_id=f"s{number % 3}", reports_dir=shared, agents=scripted(look, look)).verdict)


def many_rounds(user, rounds):
    """The private state's and the checkouts' most files and most bytes, in each quarter."""
    repo, sizes = user.repo({"a.py": "start\n"}), {}
    for number in range(1, rounds + 1):
        write(repo, {"a.py": f"{'bug' if number % 2 else 'fine'}{number}\n"})
        agents = scripted(judge, judge)
        assert review(cwd=repo, agents=agents).approved is not bool(number % 2)
        assert number == 1 or "what differs since" in agents["codex"].calls[0].prompt
        gc.collect()  # a finished review's hold on its tree ends with its plan
        private = [
            path
            for top in (repo / ".git/agent-turn", user.home / ".cache")
            for path in top.rglob("*")
            if path.is_file()
        ]
        quarter = f"quarter {(number - 1) * 4 // rounds + 1}"
        most_files, most_bytes = sizes.get(quarter, (0, 0))
        sizes[quarter] = max(most_files, len(private)), max(most_bytes, sum(path.stat().st_size for path in private))
    assert len(finished_rounds(repo)) == rounds
    return sizes


def mutate(chance, text):
    start = chance.randrange(len(text))
    end = min(start + chance.choice([1, 5, 40]), len(text))
    junk = chance.choice(
        [
            "\0",
            "\ufeff",
            "\r",
            "\n",
            "`",
            "```\n",
            '"',
            "\\",
            "\udcff",
            "|",
            "[",
            "#" * 50_000,
            " " * 50_000,
            "x" * 50_000,
        ]
    )
    middle = chance.choice(["", text[start:end] * 2, text[start:end][::-1], text[start:end].upper(), junk])
    return text[:start] + middle + text[end:]


def mutated_evidence(cases, seed=1):
    """An item that lost a section's name or text is never complete, and moving tags loses no other byte."""
    chance, counts, tags = random.Random(seed), Counter(), ["[GO]", "[OK]", "[NO]"]
    clean = "# Log\n## [GO] One\n### Claim\nqqq\n"
    clean += "### Changed Files\n- `a.py`\n### Test Command\n```\nzzz\n```\n### Test Result\nvvv\n"
    for _ in range(cases):
        text = mutate(chance, mutate(chance, clean) + "\n")
        items = read_items(text, tags)
        complete = any(not item.missing() and not item.unchanged({"a.py"}) for item in items)
        counts["complete" if complete else "rejected" if items else "no item"] += 1
        assert not complete or all(word in text.lower() for word in ("[go]", "claim", "file", "command", "result"))
        assert retag(text, tags, lambda item: "[OK]").lower().replace("[ok]", "[go]") == text.lower()
    return counts


def mutated_hook_input(author, cases, seed=1):
    """With unapproved work in the tree, the hook always answers in JSON, and never lets the commit by."""
    chance, counts, command = random.Random(seed), Counter(), "git commit -am Fix"
    for _ in range(cases):
        name = chance.choice(["PreToolUse"] * 3 + ["PostToolUse", "Stop", "UserPromptSubmit"])
        event = {"session_id": "s", "cwd": str(author.repo), "hook_event_name": name, "tool_name": "Bash"}
        event |= {"tool_input": {"command": command}, "prompt": "p", "last_assistant_message": "m", "tool_use_id": "t"}
        if chance.random() < 0.5:
            event[chance.choice(list(event))] = chance.choice(
                [None, 7, [], {}, True, "", "\ud800", [command], {"command": 7}, "x" * 99_999]
            )
        text = json.dumps(event) if chance.random() < 0.3 else mutate(chance, json.dumps(event))
        with contextlib.chdir(author.repo):
            output = json.loads(json.dumps(hook.respond("claude", text) or {}))
        denied = output.get("hookSpecificOutput", {}).get("permissionDecision") == "deny"
        still_a_commit = all(
            f'"{key}": {json.dumps(value)}' in text
            for key, value in [
                ("hook_event_name", "PreToolUse"),
                ("cwd", str(author.repo)),
                ("tool_input", {"command": command}),
            ]
        )
        assert denied or not still_a_commit, text
        assert "approved (" not in output.get("systemMessage", "")
        counts[
            "denied"
            if denied
            else "blocked"
            if "decision" in output
            else "failed safely"
            if "hook failed" in str(output)
            else "nothing to do"
        ] += 1
    return counts
