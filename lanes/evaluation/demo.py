"""A small shop with a history of bugs, and scripted lanes and a scripted judge to evaluate on it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lanes import files
from lanes.agents.base import Answer, Call
from lanes.change import tokens
from lanes.evaluation.mining import mine
from lanes.evaluation.run import evaluate
from lanes.evaluation.scores import Report
from lanes.result import Usage
from lanes.testing import Scripted, finding, listed_ids, reply, ruling
from lanes.testing.demo_repo import commit_all, demo_repository

BUGS = {
    # The function: its faulty line, its fixed line, and what goes wrong.
    "total": ("order.price - order.tax", "order.price + order.tax", "Tax is subtracted from the total"),
    "average": ("order.price / order.count", "order.price / max(order.count, 1)", "An empty order divides by zero"),
    "last_item": ("order.items[order.count]", "order.items[order.count - 1]", "The index is one past the end"),
    "is_due": ("order.paid > order.price", "order.paid < order.price", "The comparison is the wrong way round"),
    "cents": ("int(order.price * 100)", "round(order.price * 100)", "Truncation loses a cent"),
    "city": ("order.address.city", "order.address and order.address.city", "An order without an address crashes"),
    "pages": ("order.count // 20", "-(-order.count // 20)", "The last, partial page is lost"),
    "refund": ("order.price", "order.price - order.refunded", "A second refund pays out twice"),
}
HARMLESS = {
    "label": "order.name.title()",
    "weight": "sum(order.weights)",
    "size": "len(order.items)",
    "age": "order.days",
}
FOUND_BY = {"codex": ("total", "average", "last_item", "cents"), "claude": ("total", "is_due", "city", "refund")}
"""At low effort, a scripted lane finds only the first."""
ARMS: dict[str, dict[str, str]] = {
    "both": {},
    "codex": {"agent": "codex"},
    "quick": {"agent": "codex", "codex_effort": "low"},
}


class DemoAgent(Scripted):
    def __init__(self, name: str):
        super().__init__(self._answer)
        self.name = name

    def ask(self, call: Call) -> Answer:
        answer = super().ask(call)
        thinking = 200 if call.effort == "low" else 2000
        return replace(answer, usage=Usage(input_tokens=tokens.estimate(call.prompt), output_tokens=thinking))

    def _answer(self, call: Call) -> dict[str, Any]:
        if "holds_the_defect" in call.schema["properties"]:
            return {"reason": "Scripted: the fix repairs this line.", "holds_the_defect": True, "defect": _defect(call)}
        if "verdict" not in call.schema["properties"]:
            return {"findings": _matches(call)}
        return self._review(call)

    def _review(self, call: Call) -> dict[str, Any]:
        rulings = [ruling(name, "confirm") for name in listed_ids(call.prompt)]
        function = _function(call)
        known = FOUND_BY[self.name][:1] if call.effort == "low" else FOUND_BY[self.name]
        if function not in known:
            remark = finding("The function has no docstring", f"{function}.py", 1, severity="info")
            return reply(findings=[] if rulings else [remark], rulings=rulings)
        faulty, _, title = BUGS[function]
        is_news = title not in call.prompt
        return reply("blocked", [finding(title, f"{function}.py", 2, quote=faulty)] if is_news else [], rulings=rulings)


def demo_report() -> Report:
    with demo_repository() as root:
        _write_history(root)
        return evaluate(mine(root), ARMS, cwd=root, agents={name: DemoAgent(name) for name in FOUND_BY})


def _write_history(root: Path) -> None:
    def commit(function: str, line: str, message: str) -> None:
        files.write(root / f"{function}.py", f"def {function}(order):\n    return {line}\n")
        commit_all(root, message)

    commit("number", "order.id", "Start the shop")
    for function, line in HARMLESS.items():
        commit(function, line, f"Add {function}")
    for function, (faulty, fixed, title) in BUGS.items():
        commit(function, faulty, f"Add {function}")
        commit(function, fixed, f"Fix: {title}")


def _function(call: Call) -> str:
    return str(re.findall(r"(?m)^\+1 def (\w+)", call.prompt)[0])


def _defect(call: Call) -> str:
    return BUGS[_function(call)][2]


def _matches(call: Call) -> list[dict[str, Any]]:
    [defect] = re.findall(r'(?m)^\{"defect":1,"text":"(.*)"', call.prompt)
    titles = re.findall(r'(?m)^\{"finding":\d+,"title":"(.*?)"', call.prompt)
    reasons = {True: "Scripted: it names the same behaviour.", False: "Scripted: it is about something else."}
    return [
        {"finding": number, "reason": reasons[title == defect], "defects": [1] if title == defect else []}
        for number, title in enumerate(titles, 1)
    ]
