"""Replies, quotes and the reducer."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanes.change.diff import Change, FileDiff
from lanes.findings.fold import likeness
from lanes.findings.ledger import Ledger
from lanes.findings.locate import Locator
from lanes.findings.reply import read_reply
from lanes.findings.verdict import lane_verdict, ranked, stricter, verdict_of
from lanes.result import Finding, Waiver
from lanes.testing import finding, reply, ruling

TREE = {
    "a.py": "def f(x):\r\n\r\n    y = x + 1\r\n    return y\r\n" + "pass\n" * 10 + "return y\n",
    "b.py": "other = 2\n",
}
ORDER = ["approved", "needs-attention", "blocked", "error"]
FOLLOWS = {"info": "approved", "warning": "needs-attention", "blocker": "blocked"}


def as_reply(answer):
    return read_reply(json.dumps(answer))


def locator():
    diff = FileDiff("a.py", "a.py", "100644", "100644", "1", "2", "@@ -7 +3 @@\n-7 check(x)\n+3     y = x + 1\n")
    return Locator(Change("base", "tree", {"a.py": diff}), "Ship it on Friday.", TREE.get)


@pytest.mark.parametrize(
    ("file", "line", "quote", "expected"),
    [
        ("a.py", 3, "y = x + 1", ("a.py", 3, "verified")),
        ("./a.py", 3, "+3     y = x  +  1\n 4     return y", ("a.py", 3, "verified")),
        ("a.py", 9, "def f(x):\n  y = x + 1", ("a.py", 1, "moved")),
        ("a.py", 13, "return y", ("a.py", 15, "moved")),
        ("a.py", 7, "check(x)", ("a.py", 7, "verified")),
        ("a.py", 3, "     3→    y = x + 1\n     4→    return y", ("a.py", 3, "verified")),
        ("a.py", 3, "     3\t    y = x + 1\n     4\t    return y", ("a.py", 3, "verified")),
        ("a.py", 1, "1:def f(x):\n2-\n3-    y = x + 1", ("a.py", 1, "verified")),
        ("a.py", 3, "./a.py:3:    y = x + 1\n./a.py-4-    return y", ("a.py", 3, "verified")),
        ("b.py", 1, "other = 2", ("b.py", 1, "verified")),
        ("typo.py", 1, "y = x + 1", ("a.py", 3, "moved")),
        (None, None, "on Friday", (None, None, "verified")),
        ("b.py", 1, "y = x + 1", ("b.py", 1, "unverified")),
        ("a.py", 3, "invented", ("a.py", 3, "unverified")),
        ("a.py", -4, " ", ("a.py", None, "unverified")),
    ],
)
def test_a_quote_is_looked_for_in_the_tree_the_removed_lines_and_the_task(file, line, quote, expected):
    place = locator().locate(file, quote, line)

    assert (place.file, place.line_start, place.location) == expected


@given(st.lists(st.sampled_from(ORDER)))
def test_the_strictest_verdict_wins_and_none_is_an_error(verdicts):
    assert stricter(verdicts) == next((one for one in reversed(ORDER) if one in verdicts), "error")


RAISED = st.builds(
    finding,
    st.sampled_from(["Leak", "Crash"]),
    st.sampled_from(["a.py", None]),
    st.sampled_from([3, 15, None]),
    severity=st.sampled_from(list(FOLLOWS)),
    quote=st.sampled_from([None, "return y", "invented"]),
    body=st.sampled_from(["One.", "Two."]),
)
STANCES = st.sampled_from(["confirm", "refute", "unsure", "fixed", "withdrawn"])


@given(st.data())
def test_no_reply_approves_over_a_finding_that_its_owners_have_not_retired(data):
    findings, holders = {}, {}
    for number in range(1, 6):
        ledger = Ledger(findings, number, locator())
        for lane in ("codex", "claude"):
            listed = [one.id for one in ledger.open()]
            rulings = [
                ruling(name, stance, quote="return y")
                for name in listed
                for stance in data.draw(st.lists(STANCES, max_size=2))
            ]
            answer = reply(
                data.draw(st.sampled_from(ORDER[:3])), data.draw(st.lists(RAISED, max_size=3)), rulings=rulings
            )
            before = {name: findings[name].severity for name in listed}

            ledger.apply(lane, as_reply(answer), listed)

            for name in listed:
                stances = {one["stance"] for one in rulings if one["id"] == name}
                if stances and stances <= {"fixed", "withdrawn"}:
                    holders[name].discard(lane)
                if holders[name]:
                    assert findings[name].state == "open"
                    assert holders[name] <= set(findings[name].owners)
                    assert ORDER.index(FOLLOWS[findings[name].severity]) >= ORDER.index(FOLLOWS[before[name]])
            least = stricter([answer["verdict"], *(FOLLOWS[one["severity"]] for one in answer["findings"])])
            assert ORDER.index(lane_verdict(findings.values(), lane)) >= ORDER.index(least)
            on_record = {f"{one.title}: {one.body}" for one in ledger.open()}
            on_record |= {ruled.reason for one in ledger.open() for ruled in one.rulings}
            assert {f"{one['title']}: {one['body']}" for one in answer["findings"]} <= on_record
            holders = {one.id: set(one.owners) for one in ledger.open()}
        assert verdict_of(ranked(findings.values())) == stricter(
            lane_verdict(findings.values(), n) for n in ("codex", "claude")
        )


def test_a_ruling_on_a_finding_that_was_not_listed_has_no_effect():
    ledger = Ledger({}, 1, locator())
    ledger.apply("codex", as_reply(reply("blocked", [finding("Leak")])), [])
    [raised] = ledger.open()

    ledger.apply("codex", as_reply(reply(rulings=[ruling(raised.id, "fixed"), ruling("F-000000", "confirm")])), [])

    assert ledger.open() == [raised]


def raise_twice(first, second):
    """The open findings after one lane raises `first`, the other confirms it, and a round later `second` comes."""
    findings = {}
    for number, fields in enumerate((first, second), 1):
        ledger = Ledger(findings, number, locator())
        raised = finding(**{"title": "Leak", "file": "a.py", "line": 4, "severity": "warning", **fields})
        ledger.apply("codex", as_reply(reply(findings=[raised])), [])
    return ledger.open()


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({}, {"title": "LEAK", "body": "Reworded."}, 1),
        ({"line": None}, {"line": None, "body": "Reworded."}, 1),
        ({"line": 3, "line_end": 5}, {"line": 5, "body": "Reworded."}, 1),
        ({}, {"line": 9}, 1),
        ({}, {"line": 9, "body": "Another."}, 2),
        ({"line": 9}, {"body": "Another."}, 2),
        ({}, {"title": "Leak here"}, 1),
        ({}, {"quote": "return y"}, 1),
        ({}, {"title": "Crash"}, 2),
        ({"quote": "return y"}, {"quote": "return y", "line": 15}, 2),
    ],
)
def test_only_the_same_finding_raised_again_takes_its_place(first, second, count):
    assert len(raise_twice(first, second)) == count


@pytest.mark.parametrize(
    ("answer", "counts"),
    [
        (reply(), False),
        (reply(rulings=[ruling("F-000001", "confirm")]), True),
        (reply(findings=[finding("Leak", "a.py", 10, severity="warning")]), True),
    ],
)
def test_a_stored_late_finding_stays_so_until_a_lane_holds_to_it(answer, counts):
    stored = replace(make("F-000001", text="Leak"), late=True, owners=["codex"])
    ledger = Ledger({stored.id: stored}, 2, locator())

    ledger.apply("codex", as_reply(answer), [stored.id])

    assert [one.counts for one in ledger.open()] == [counts]


def test_a_finding_that_does_not_count_explains_no_rejection():
    stored = replace(make("F-000001", text="Leak"), late=True, owners=["codex"])
    ledger = Ledger({stored.id: stored}, 2, locator())

    ledger.apply("codex", as_reply(reply("needs-attention", summary="Too risky.")), [], recalled=[stored.id])

    assert [one.title for one in ledger.open() if one.counts] == ["Too risky."]


LEAK = finding("Handle leaks", "a.py", 4, quote="return y", body="The handle stays open when parsing fails.")
LIKE_WORDS = {**LEAK, "title": "The handle leaks", "body": "Nothing closes the handle when parsing fails."}
OTHER_CODE = {**LIKE_WORDS, "line_start": 3, "quote": "y = x + 1\nreturn y"}


def after_a_leak():
    """The ledger of a second round, and the finding that Codex raised in the first."""
    first = Ledger({}, 1, locator())
    first.apply("codex", as_reply(reply(findings=[LEAK])), [])
    return Ledger(first.findings, 2, locator()), first.open()[0]


def after_a_waived_leak():
    ledger, leak = after_a_leak()
    leak.state = "waived"
    leak.waiver = Waiver("Known.", leak.severity, "tree", None)
    ledger.waivers.append(leak)
    return ledger, leak


@pytest.mark.parametrize(
    ("raised", "is_gone", "count"), [(LIKE_WORDS, False, 1), (OTHER_CODE, False, 2), (OTHER_CODE, True, 1)]
)
def test_like_words_beside_a_ruling_restate_a_finding_unless_they_quote_other_code(raised, is_gone, count):
    ledger, leak = after_a_leak()
    leak.gone = is_gone

    ledger.apply("codex", as_reply(reply(findings=[raised], rulings=[ruling(leak.id, "confirm")])), [leak.id])

    assert len(ledger.open()) == count


def test_the_other_lanes_like_words_are_a_finding_of_its_own():
    ledger, _ = after_a_leak()

    ledger.apply("claude", as_reply(reply(findings=[LIKE_WORDS])), [])

    assert [one.raised_by for one in ledger.open()] == [["codex"], ["claude"]]


def test_like_findings_in_one_reply_stay_two():
    ledger = Ledger({}, 1, locator())

    ledger.apply("codex", as_reply(reply(findings=[LEAK, LIKE_WORDS])), [])

    assert len(ledger.open()) == 2


def test_like_words_about_waived_code_are_a_new_finding_and_leave_the_waiver():
    ledger, _ = after_a_waived_leak()

    ledger.apply("codex", as_reply(reply(findings=[LIKE_WORDS])), [])

    assert [one.state for one in ledger.findings.values()] == ["waived", "open"]


def test_a_waived_defect_that_the_other_lane_raises_is_waived_under_that_lanes_name():
    ledger, _ = after_a_waived_leak()

    ledger.apply("claude", as_reply(reply(findings=[LEAK])), [])

    assert [(one.raised_by, one.state) for one in ledger.findings.values()] == [
        (["codex"], "waived"),
        (["claude"], "waived"),
    ]


@pytest.mark.parametrize(("body", "keeps_the_id"), [(LEAK["body"], True), ("A lock is held for ever.", False)])
def test_only_the_waived_defect_gets_the_id_of_another_reviews_waiver(body, keeps_the_id):
    ledger, leak = after_a_waived_leak()
    ledger.findings.clear()

    applied = ledger.apply("codex", as_reply(reply(findings=[{**LEAK, "body": body}])), [])

    assert (applied.raised == [leak.id]) is keeps_the_id


def test_outside_a_defence_an_owner_needs_no_quote_to_call_its_finding_fixed():
    ledger, leak = after_a_leak()

    ledger.apply("codex", as_reply(reply(rulings=[ruling(leak.id, "fixed")])), [leak.id])

    assert leak.state == "fixed"


@pytest.mark.parametrize(
    ("summary", "title"), [("Too  risky.", "Too risky."), ("", "The lane answered blocked without a reason")]
)
def test_a_summary_that_becomes_a_finding_gives_it_its_title(summary, title):
    ledger = Ledger({}, 1, locator())
    ledger.apply("codex", as_reply(reply("blocked", summary=summary)), [])

    assert [(one.title, one.severity) for one in ledger.open()] == [(title, "blocker")]


def make(name, severity="warning", lane="codex", file="a.py", line=10, text="The cache key ignores the tenant"):
    defect = finding(text, file, line, severity=severity, body="")
    return Finding(**defect, id=name, raised_by=[lane], round=1)


@pytest.mark.parametrize(
    ("other", "folds"),
    [
        ({"text": "Tenant is missing from the cache's key", "line": 15}, True),
        ({"line": 16}, False),
        ({"line": 4}, False),
        ({"line": None}, False),
        ({"file": "b.py"}, False),
        ({"text": "The handle is never closed"}, False),
    ],
)
def test_findings_fold_only_with_the_same_file_nearby_lines_and_like_text(other, folds):
    assert bool(likeness(make("one"), make("two", **other))) is folds


def test_findings_rank_by_severity_then_agreement_and_twins_stay_together():
    findings = [
        make("nit", "info", line=1, text="Typo"),
        make("alone", line=2, text="Slow loop"),
        make("twin", "info", "claude"),
        make("agreed"),
        make("same lane", "info", line=11, text="The cache key ignores locale"),
        make("grave", "blocker", line=90),
        make("a later file", "info", file="b.py", line=1, text="Other"),
        make("a later line", "info", line=50, text="Else"),
        replace(make("a closed one", "blocker", line=70), state="fixed"),
    ]

    shown = [(one.id, one.standing) for one in ranked(findings)]

    assert [name for name, _ in shown] == [
        *("grave", "agreed", "twin", "alone", "nit", "same lane"),
        *("a later line", "a later file", "a closed one"),
    ]
    assert [name for name, standing in shown if standing == "confirmed"] == ["agreed", "twin"]
