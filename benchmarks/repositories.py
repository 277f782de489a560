"""Real commits, scripted lanes: is every changed line in both lanes' prompts, or in a listed skip?

    python -m benchmarks.repositories CLONE...

Of each clone it takes 50 commits, spread evenly over HEAD's first-parent history, and works on a clone of its
own. The expected lines come from `git diff`, read here with no code of ours.

Each line must be shown with its sign, its number and its text. A file that a prompt calls renamed is compared
with its old self, so the lines that only moved are not counted and need not be shown. Where git's own diff
pairs equal lines differently, the prompt's lines must still turn the old file into the new one exactly.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from lanes import UsageError, review
from lanes.testing import scripted
from tests.rig import User

COMMITS = 50


def git(repo, *words):
    return subprocess.run(["git", *words], cwd=repo, capture_output=True, check=True).stdout


def text_of(data):
    return data.decode(errors="backslashreplace")


def shown_in(prompts):
    """By path: the name that it had before, and its added and removed lines by sign and number."""
    pieces = {}
    for prompt in prompts:
        diff = re.search(r"<<<DIFF (\w+)(\n.*)\nDIFF \1>>>", prompt, re.DOTALL)[2]
        for piece in diff.split("\n=== ")[1:]:
            heading, _, text = piece.partition("\n")
            pieces.setdefault(heading, []).append(text)
    shown = {}
    for heading, texts in pieces.items():
        path, status = re.fullmatch(r"(.*?) \(((?:added|deleted|modified|renamed|skipped).*)\)", heading).groups()
        old = re.fullmatch(r"renamed from (.*?)(, symbolic link)?(, mode \d+ to \d+)?", status)
        whole = re.sub(r"\n\\ line [-+ ]\d+ goes on: ", "", "\n".join(texts))
        lines = {(sign, int(n)): text for sign, n, text in re.findall(r"(?m)^([-+])(\d+) ([^\n]*)", whole)}
        shown[path] = (old[1] if old else path, lines)
    return shown


def changed_lines(repo, *what):
    lines, numbers = {}, {}
    for line in text_of(git(repo, "diff", "--text", "--no-renames", *what)).split("\n"):
        if line.startswith("diff "):
            numbers = {}
        elif start := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            numbers = {"-": int(start[1]), "+": int(start[2])}
        elif numbers and line[:1] in ("+", "-", " "):
            if line[0] != " ":
                lines[line[0], numbers[line[0]]] = line[1:]
            for sign in "+-" if line[0] == " " else line[0]:
                numbers[sign] += 1
    return lines


def explains(repo, lines, old, new):
    """Whether, with these lines taken out, the two files are the same."""
    rest = {}
    for sign, blob in (("-", old), ("+", new)):
        content = text_of(git(repo, "cat-file", "blob", blob)).removesuffix("\n").split("\n")
        if any(content[n - 1 : n] != [text] for (side, n), text in lines.items() if side == sign):
            return False
        rest[sign] = [text for n, text in enumerate(content, 1) if (sign, n) not in lines]
    return rest["-"] == rest["+"]


def check(repo, parent, commit, counts):
    """Yields the paths that were neither shown whole nor listed."""
    agents = scripted()
    result = review(cwd=repo, commit=commit, agents=agents, allow_empty=True)
    if errors := [lane.error for lane in result.lanes if lane.error]:
        yield f"(not reviewed: {errors[0].message})"
        return
    shown, second = (shown_in(call.prompt for call in lane.calls) for lane in agents.values())
    if shown != second:
        yield "(the lanes were shown different diffs)"
    skipped = {skip.path: skip.reason for skip in result.change.skipped}
    renames = {old: new for new, (old, _) in shown.items() if old != new}
    names = text_of(git(repo, "diff", "--name-only", "--no-renames", "-z", parent, commit))
    for path in names.split("\0")[:-1]:
        counts["files"] += 1
        if path in skipped and path in shown:
            counts[f"files skipped ({skipped[path]})"] += 1
        elif path not in renames:
            old, lines = shown.get(path, (path, None))
            blobs = (f"{parent}:{old}", f"{commit}:{path}")
            expected = changed_lines(repo, *(blobs if old != path else (parent, commit, "--", f":(literal){path}")))
            counts["renames"] += old != path
            counts["changed lines"] += len(expected)
            if lines != expected:
                if lines and explains(repo, lines, *blobs):
                    counts["files paired differently"] += 1
                else:
                    yield path


def main(clones):
    faults = 0
    with User() as user, mock.patch.dict(os.environ, user.env, clear=True):
        for number, source in enumerate(clones):
            repo, counts = user.root / str(number), Counter()
            git(user.root, "clone", "-q", "--shared", "--no-checkout", source, repo)
            history = git(repo, "rev-list", "--first-parent", "--parents", "HEAD").decode().splitlines()[:-1]
            for commit, parent, *_ in map(str.split, history[:: max(len(history) // COMMITS, 1)][:COMMITS]):
                counts["commits"] += 1
                try:
                    missed = list(check(repo, parent, commit, counts))
                except UsageError as error:
                    missed = [f"(refused: {error})"]
                counts["missed"] += len(missed)
                for path in missed:
                    print(f"MISSED {source.name} {commit[:8]} {path}")
            faults += counts["missed"]
            print(f"{source.name}: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
    print("The lanes were scripted.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main([Path(path).resolve() for path in sys.argv[1:]]) if sys.argv[1:] else __doc__)
