"""The demo's repository and script."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lanes import files
from lanes.agents.base import Call
from lanes.api import review
from lanes.records.reports import Reports
from lanes.result import Review
from lanes.testing.demo_repo import commit_all, demo_repository
from lanes.testing.scripted import finding, listed_ids, reply, ruling, scripted

BEFORE = '''"""Refunds for the shop."""


def refund(order, amount):
    if amount <= 0:
        raise ValueError("amount must be positive")
    if amount > order.total:
        raise ValueError("refund exceeds the order")
    order.gateway.pay_back(amount)
    order.refunded = amount
'''
PARTIAL = (
    BEFORE.replace("refunded = amount", "refunded += amount")
    + """

def refunded_share(order):
    return order.refunded / order.total
"""
)
FIXED = PARTIAL.replace("amount > order.total", "order.refunded + amount > order.total").replace(
    "order.refunded / order.total", "order.refunded / order.total if order.total else 0.0"
)
OVERPAID = finding(
    "Repeated refunds can exceed the order",
    "refunds.py",
    7,
    quote="if amount > order.total:",
    body="Refunds now add up, but each is checked alone. Two of 80 on an order of 100 pay out 160.",
    recommendation="Check `order.refunded + amount` against the total.",
)
NEGATIVE = finding(
    "A negative amount lowers the refunded sum",
    "refunds.py",
    10,
    severity="warning",
    quote="order.refunded += amount",
    body="With `+=`, a refund of -50 would make room for more refunds.",
    recommendation="Refuse amounts below zero.",
)
FREE_ORDER = finding(
    "A free order divides by zero",
    "refunds.py",
    14,
    severity="warning",
    quote="return order.refunded / order.total",
    body="An order paid in full by voucher has a total of 0, so `refunded_share` raises.",
    recommendation="Return 0.0 when the total is 0.",
)
GUARD = {"file": "refunds.py", "line_start": 5, "quote": "if amount <= 0:"}


def _challenge(call: Call) -> dict[str, Any]:
    overpaid, negative = listed_ids(call.prompt)
    rulings = [
        ruling(overpaid, "confirm", "Nothing between the check and the payment reads `order.refunded`."),
        ruling(negative, "refute", "A refund of -50 is refused before it gets there.", **GUARD),
    ]
    return reply(
        "blocked", [FREE_ORDER], summary="Scripted: the overpayment is real, and a crash was missed.", rulings=rulings
    )


def _answer(call: Call) -> dict[str, Any]:
    [negative] = listed_ids(call.prompt)
    withdrawal = ruling(negative, "withdrawn", "I had missed that guard.", **GUARD)
    return reply("blocked", summary="Scripted: one claim is withdrawn.", rulings=[withdrawal])


def _after_the_fix(call: Call) -> dict[str, Any]:
    rulings = [ruling(name, "fixed", "The new code covers it.") for name in listed_ids(call.prompt)]
    return reply(summary="Scripted: the fix holds.", rulings=rulings)


@contextmanager
def demo_review(rounds: int = 1, locale: str | None = None) -> Iterator[tuple[Review, Reports]]:
    """The last round's review, and its records while they last."""
    opening = reply("blocked", [OVERPAID, NEGATIVE], summary="Scripted: partial refunds can overpay.")
    agents = scripted(codex=[opening, _answer, _after_the_fix], claude=[_challenge, _after_the_fix])
    with demo_repository() as root:
        files.write(root / "refunds.py", BEFORE)
        commit_all(root, "Start")
        for text in (PARTIAL, FIXED)[:rounds]:
            files.write(root / "refunds.py", text)
            result = review(
                "reviewer",
                "partial-refunds",
                cwd=root,
                mode="sequential",
                reports_dir="reports",
                agents=agents,
                locale=locale,
            )
        yield result, Reports(root, root / "reports")
