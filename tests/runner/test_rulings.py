"""Refutations are answered in their round, and no slip in a ruling sticks."""

import pytest

from lanes.testing import assert_finding, failure, finding, listed_ids, reply, ruling
from tests.rig import rule_all
from tests.support.rounds import BLOCKED, BUG, edited

GUARD = {"file": "old.py", "line_start": 1, "quote": "unchanged = 1"}


def rules(stance, reason="Checked.", spelling="{}", **proof):
    def answer(call):
        return reply(
            rulings=[ruling(spelling.format(name), stance, reason, **proof) for name in listed_ids(call.prompt)]
        )

    return answer


REFUTES = rules("refute", "The buffer grows.", **GUARD)


@pytest.mark.parametrize(("mode", "calls"), [("sequential", (2, 1)), ("cross", (2, 2))])
def test_an_owner_that_withdraws_with_a_quote_changes_the_verdict(run, mode, calls):
    result = run(REFUTES, [BLOCKED, rules("withdrawn", "So it does.", **GUARD)], mode=mode)

    assert (result.verdict, run.calls) == ("approved", calls)
    for text in (BUG["body"], "The buffer grows.", GUARD["quote"]):
        assert text in run.prompts["codex"][1]
    withdrawn = assert_finding(result, state="withdrawn", body=BUG["body"], closed_round=1)
    assert [one.reason for one in withdrawn.rulings] == ["The buffer grows.", "So it does."]


@pytest.mark.parametrize(
    "answer",
    [rules("confirm"), rules("confirm", **GUARD), rules("withdrawn"), rules("fixed", quote="invented"), BLOCKED],
)
def test_an_owner_that_holds_to_it_or_has_no_quote_is_asked_once(run, answer):
    assert (run(REFUTES, [BLOCKED, answer]).verdict, run.calls) == ("blocked", (2, 1))
    assert (run().verdict, run.calls) == ("blocked", (0, 0))
    assert (run(REFUTES, rule_all("confirm"), edits=edited(30)).verdict, run.calls) == ("blocked", (1, 1))


@pytest.mark.parametrize(
    ("raised", "challenge"), [(BUG, rules("refute", quote="invented")), ({**BUG, "severity": "info"}, REFUTES)]
)
def test_no_call_answers_a_refutation_without_evidence_or_of_what_does_not_count(run, raised, challenge):
    run(challenge, reply(findings=[raised]))

    assert run.calls == (1, 1)


@pytest.mark.parametrize(
    ("challenge", "recorded"),
    [
        (rules("refute"), ("unsure", "refute")),
        (rules("unsure"), ("unsure", None)),
        (rules("confirm"), ("confirm", None)),
    ],
)
def test_only_a_claim_without_evidence_is_recorded_as_unproved(run, challenge, recorded):
    [ruled] = run(challenge, BLOCKED).findings[0].rulings

    assert (ruled.stance, ruled.unproved) == recorded


def test_an_answer_that_failed_is_still_owed(run):
    assert run(REFUTES, [BLOCKED, failure("quota")]).verdict == "error"

    assert (run(codex=rules("withdrawn", **GUARD)).verdict, run.calls) == ("approved", (1, 0))


def test_a_new_counter_example_gets_an_answer_of_its_own(run):
    run(REFUTES, [BLOCKED, rules("confirm")])
    another = rules("refute", "It is bounded.", file="a.py", line_start=6, quote="line_6 = 6")

    run(another, rules("confirm"), edits=edited(30))

    assert run.calls == (2, 1)
    assert "It is bounded." in run.prompts["codex"][1]


def test_a_counter_example_that_is_given_again_is_still_owed_its_answer(run):
    run(REFUTES, [BLOCKED, failure("quota")])

    result = run(REFUTES, [rules("confirm"), rules("withdrawn", **GUARD)], edits=edited(30))

    assert (result.verdict, run.calls) == ("approved", (2, 1))


def test_a_ruling_that_failed_is_still_owed(run):
    assert run([reply(), failure("quota")], BLOCKED, mode="cross").verdict == "error"

    assert (run(rule_all("confirm"), mode="cross").verdict, run.calls) == ("blocked", (0, 1))


@pytest.mark.parametrize("spelling", ["`{}`", "[{}]", "**{}**.", "finding {} (wrong constant)"])
def test_an_id_is_recognised_with_marks_around_it(run, spelling):
    run(codex=BLOCKED)

    assert (run(codex=rules("fixed", spelling=spelling), edits=edited(5)).verdict, run.calls) == ("approved", (1, 1))


def test_a_missing_ruling_is_asked_for_once_in_the_round_and_again_by_the_next_run(run):
    run(codex=BLOCKED)

    assert (run(edits=edited(5)).verdict, run.calls) == ("blocked", (2, 1))
    assert (run(codex=rule_all("fixed")).verdict, run.calls) == ("approved", (1, 0))


def test_each_new_text_of_a_dispute_is_heard_once(run, user, repo):
    name = run(codex=BLOCKED).findings[0].id

    for text, calls in (("It grows.", (1, 1)), ("It grows.", (0, 0)), ("See old.py.", (1, 1))):
        user.run("agent-turn", "dispute", name, text, cwd=repo)
        run(codex=rule_all("confirm"))
        assert run.calls == calls


@pytest.mark.parametrize(("line", "quote"), [(30, "line_5 = 5"), (5, "changed = 0")])
def test_an_open_finding_in_new_words_is_no_second_one(run, line, quote):
    name = run(codex=BLOCKED).findings[0].id
    again = finding("Buffer overflow", "a.py", 5, quote=quote, body="That constant still overflows our buffer.")

    result = run(codex=reply("blocked", [again]), edits=edited(line))

    [only] = result.findings
    assert (only.id, run.calls) == (name, (1, 1))
    assert again["body"] in only.rulings[0].reason


def test_like_words_about_other_code_beside_a_ruling_are_a_second_defect(run):
    def raised(what):
        return finding(f"Unchecked {what}", "a.py", 5, quote=what, body=f"User input reaches the {what} unchecked.")

    run(codex=reply("blocked", [raised("query")]), edits=edited(5, "run(query, path)"))
    both = {**reply("blocked", [raised("path")]), "rulings": [ruling(run().findings[0].id, "confirm")]}

    assert len(run(codex=both, edits={"b.py": "x = 1\n"}).findings) == 2
