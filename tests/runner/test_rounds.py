"""Rounds and modes, with scripted lanes: which calls are made, and what becomes of each finding."""

import json
import threading

import pytest

from lanes import UsageError, testing
from lanes.testing import assert_finding, assert_verdict, failure, finding, listed_ids, reply, ruling
from tests.rig import REPORTS, rule_all, write
from tests.support.rounds import BLOCKED, BUG, LINES, edited, waive


def test_the_same_tree_again_costs_no_call_and_keeps_the_earlier_round(run, repo):
    first = run(codex=BLOCKED)
    second = run()

    assert (run.calls, second.round, second.verdict) == ((0, 0), 2, "blocked")
    assert [lane.reused for lane in second.lanes] == [True, True]
    assert second.lanes[0].usage.calls == 0
    assert second.findings[0].id == first.findings[0].id
    assert (
        json.loads((repo / REPORTS / "artifacts/main/scripted-reviewer/rounds/1/result.json").read_text())["round"] == 1
    )
    testing.assert_challenged(second, repo)
    testing.assert_records_valid(repo)


def test_an_identical_request_costs_no_call_in_another_session_or_after_a_detour(run):
    run(codex=BLOCKED)
    assert (run(session_id="other").verdict, run.calls) == ("blocked", (0, 0))
    assert run(codex=rule_all("fixed"), edits=edited(5)).approved
    assert (run(edits={"a.py": LINES}).verdict, run.calls) == ("blocked", (0, 0))


def test_an_old_approval_does_not_drop_a_finding_that_it_never_saw(run):
    run()
    run(codex=reply("blocked", [finding("Seen later", "a.py", 1)]), edits=edited(30))

    assert (run(codex=rule_all("confirm"), edits={"a.py": LINES}).verdict, run.calls) == ("blocked", (1, 1))


def test_the_next_round_gets_the_open_findings_and_only_the_difference(run):
    name = run(codex=BLOCKED).findings[0].id
    result = run(codex=rule_all("fixed"), edits=edited(5))

    for [prompt] in run.prompts.values():
        assert listed_ids(prompt) == [name]
        assert "+5 changed = 0" in prompt
        assert "line_30" not in prompt
    assert_verdict(result, "approved")
    assert_finding(result, id=name, state="fixed")


def test_silence_keeps_a_finding_open_and_its_lines_follow_the_code(run):
    name = run(codex=BLOCKED).findings[0].id
    result = run(edits={"a.py": "# new\n# lines\n" + LINES})

    assert_verdict(result, "blocked", lane="codex")
    assert_finding(result, id=name, state="open", line_start=7, round=1)


def test_only_its_owners_retire_a_finding_and_all_of_them_must(run):
    run(codex=BLOCKED, claude=rule_all("withdrawn"))
    assert run(codex=rule_all("confirm"), claude=rule_all("confirm"), edits=edited(30)).verdict == "blocked"

    result = run(codex=rule_all("fixed"), edits=edited(5))
    assert [lane.verdict for lane in result.lanes] == ["approved", "blocked"]
    assert run(claude=rule_all("fixed"), edits=edited(5, "better = 0")).approved


@pytest.mark.parametrize("mode", ["sequential", "cross"])
def test_the_other_lane_can_keep_open_what_its_owner_finds_fixed(run, mode):
    run(codex=BLOCKED, mode=mode)
    result = run(codex=rule_all("fixed"), claude=rule_all("confirm"), edits=edited(5), mode=mode)

    assert_finding(result, state="open", owners=["claude"])


@pytest.mark.parametrize(
    ("quote", "stance", "standing"), [("unchanged = 1", "refute", "disputed"), ("invented", "unsure", "unexamined")]
)
def test_a_refutation_needs_a_real_quote_and_never_overrules(run, quote, stance, standing):
    result = run(
        codex=BLOCKED,
        claude=lambda call: reply(rulings=[ruling(listed_ids(call.prompt)[0], "refute", file="old.py", quote=quote)]),
    )

    assert_verdict(result, "blocked")
    assert assert_finding(result, standing=standing).rulings[0].stance == stance


def test_after_the_second_lane_fails_the_first_is_not_called_again(run):
    result = run(codex=BLOCKED, claude=failure("quota"))
    assert (result.verdict, result.lanes[1].error.kind, len(result.findings)) == ("error", "quota", 1)

    assert (run().verdict, run.calls) == ("blocked", (0, 1))
    assert BUG["body"] in run.prompts["claude"][0].partition("Prior lane verdict")[2]


@pytest.mark.parametrize(("late_reply", "calls"), [(reply(), (1, 0)), (BLOCKED, (1, 1))])
def test_after_the_first_lane_fails_the_second_runs_and_later_challenges_only_findings(run, late_reply, calls):
    assert (run(codex=failure("login")).verdict, run.calls) == ("error", (1, 1))
    assert (run(codex=late_reply).verdict, run.calls) == (late_reply["verdict"], calls)


def test_each_lane_gets_the_difference_from_what_it_last_reviewed(run):
    run()
    run(claude=failure("quota"), edits={"b.py": "second = 2\n"})
    run(edits={"c.py": "third = 3\n"})

    assert ["second = 2" in run.prompts[lane][0] for lane in ("codex", "claude")] == [False, True]


@pytest.mark.parametrize(
    "options", [{"fresh": True}, {"codex_effort": "low"}, {"role": "deep-reviewer", "session_id": "reviewer"}]
)
def test_a_full_review_drops_no_finding(run, options):
    run(codex=BLOCKED)

    assert (run(codex=rule_all("confirm"), **options).verdict, run.calls) == ("blocked", (1, 1))
    assert "line_30" in run.prompts["codex"][0]
    assert listed_ids(run.prompts["codex"][0])


def test_the_lanes_that_run_inherit_the_findings_of_one_that_does_not(run):
    run(codex=BLOCKED)

    assert (run(agent="claude", claude=rule_all("unsure")).verdict, run.calls) == ("blocked", (0, 1))
    assert run(agent="claude", claude=rule_all("fixed"), edits=edited(5)).approved


def test_a_warning_on_lines_that_were_reviewed_before_counts(run):
    run()
    result = run(codex=reply("needs-attention", [{**BUG, "severity": "warning"}]), edits=edited(30))

    assert result.verdict == "needs-attention"
    assert "Give `info` to an older, lesser defect" in run.prompts["codex"][0]


def test_a_rejection_without_a_finding_gets_one_and_an_approval_beside_a_blocker_is_blocked(run):
    result = run(codex=reply("approved", [BUG]), claude=reply("needs-attention", summary="The design worries me."))

    assert [lane.verdict for lane in result.lanes] == ["blocked", "needs-attention"]
    assert_finding(result, "design worries me", severity="warning", raised_by="claude")


def test_a_dispute_is_put_before_the_lanes_once(run, repo, user):
    name = run(codex=BLOCKED).findings[0].id
    assert user.run("agent-turn", "dispute", name.upper(), "The buffer grows.", cwd=repo).returncode == 0

    result = run(codex=rule_all("withdrawn"))

    assert result.approved
    assert "The buffer grows." in run.prompts["codex"][0]
    assert "line_5 = 5" in run.prompts["codex"][0]
    assert (run().approved, run.calls) == (True, (0, 0))
    assert user.run("agent-turn", "dispute", name, "Again.", cwd=repo).returncode == 2


def test_a_waiver_costs_no_call_and_holds_while_its_code_stands(run, repo, user):
    waive(user, repo, run(codex=BLOCKED))
    assert (run().approved, run.calls) == (True, (0, 0))

    reworded = {**BUG, "title": "The constant is wrong"}
    assert_finding(result := run(codex=reply("blocked", [reworded]), edits=edited(30)), state="waived")
    assert result.approved
    assert len(result.findings) == 1
    assert run(edits=edited(5)).verdict == "blocked"


def test_a_waiver_holds_against_neither_a_higher_severity_nor_another_defect(run, repo, user):
    waive(user, repo, run(codex=reply("needs-attention", [{**BUG, "severity": "warning"}])))
    other = finding("Secret is logged", "a.py", 5, quote="line_5 = 5")

    result = run(codex=reply("blocked", [BUG, other]), edits=edited(30))

    assert [one.state for one in result.findings] == ["open", "open"]


@pytest.mark.parametrize(("file", "survives"), [("a.py", True), (None, False)])
def test_without_a_verified_quote_a_waiver_holds_for_the_file_or_else_the_tree(run, repo, user, file, survives):
    waive(user, repo, run(codex=reply("blocked", [finding("Vague", file, quote="invented")])))

    assert run().approved
    assert run(edits={"b.py": "x\n"}).approved is survives
    assert not run(edits=edited(30, "invented = 0")).approved


def test_a_waiver_does_not_swallow_another_defect_that_sounds_alike(run, repo, user):
    def on_the_query(title):
        return reply("blocked", [finding(title, "a.py", 5, quote="line_5 = 5")])

    waive(user, repo, run(codex=on_the_query("Orders query has no tenant filter")))

    assert run(codex=on_the_query("SQL injection in orders query"), edits=edited(30)).verdict == "blocked"


def test_a_waiver_ends_with_the_code_around_its_line(run, repo, user):
    waive(user, repo, run(codex=BLOCKED))
    assert_finding(run(edits={"a.py": "# moved\n" + LINES}), state="waived", line_start=6)

    assert_finding(run(edits=edited(4, "line_4 = request.args")), state="open", line_start=5)


def test_a_finding_is_waived_again_only_after_its_changed_code_was_reviewed(run, repo, user):
    waive(user, repo, first := run(codex=BLOCKED))
    write(repo, edited(4))

    refused = user.run("agent-turn", "waive", first.findings[0].id, "--reason", "Known.", cwd=repo)

    assert refused.returncode == 2
    assert "have the change reviewed first" in refused.stderr
    waive(user, repo, run(codex=rule_all("confirm")))
    assert run().approved


def test_a_waiver_does_not_cover_the_same_line_and_title_elsewhere(run, repo, user):
    waive(user, repo, run(codex=BLOCKED))
    copy = {**BUG, "line_start": 30, "line_end": 30}

    result = run(codex=reply("blocked", [copy]), edits=edited(30, "line_5 = 5"))

    assert [(one.line_start, one.state) for one in result.findings] == [(30, "open"), (5, "waived")]


def test_a_waiver_does_not_cover_another_defect_with_its_title(run, repo, user):
    waive(user, repo, run(codex=BLOCKED))
    other = {**BUG, "body": "Callers now pass user input here."}

    assert run(codex=reply("blocked", [other]), edits=edited(30)).verdict == "blocked"


def test_a_waived_finding_does_not_explain_a_rejection_of_something_else(run, repo, user):
    waive(user, repo, run(codex=BLOCKED))

    result = run(codex=reply("blocked", summary="The new line drops the lock."), edits=edited(30))

    assert result.verdict == "blocked"
    assert_finding(result, "drops the lock", state="open")


def test_a_finding_in_one_part_does_not_explain_the_rejection_of_another(run, repo, user, three_parts):
    result = run(codex=[BLOCKED, reply("blocked", summary="The second file is wrong too."), reply()])

    assert_finding(result, "second file", severity="blocker")


def test_a_waiver_follows_a_rename_and_outlives_a_new_base(run, repo, user):
    waive(user, repo, run(codex=reply("blocked", [finding("Old bug", "old.py", 1, quote="unchanged = 1")])))
    user.commit(repo)
    assert run(edits={"b.py": "x\n"}).findings == []

    again = reply("blocked", [finding("Old bug", "new.py", 1, quote="unchanged = 1")])
    assert_finding(run(codex=again, edits={"old.py": None, "new.py": "unchanged = 1\n"}), state="waived", file="new.py")


def test_a_new_base_leaves_behind_only_what_does_not_count_and_has_left_the_change(run, repo, user):
    nits = [finding(f"Nit in {name}", name, 1, severity="info") for name in ("a.py", "b.py", "old.py")]
    run(codex=reply("blocked", [BUG, *nits]), edits={"b.py": "x\n"})
    assert len(run(edits={"b.py": "y\n"}).findings) == 4
    user.commit(repo)

    assert [one.title for one in run(edits={"b.py": "z\n"}).findings] == [BUG["title"], "Nit in b.py"]


def test_an_inherited_finding_goes_back_to_its_owner(run):
    run(claude=BLOCKED)
    run(agent="codex", codex=failure("quota"))

    assert_finding(run(codex=rule_all("withdrawn"), edits=edited(30)), state="open", owners=["claude"])


def test_a_lane_that_confirmed_an_inherited_finding_stays_an_owner(run):
    run(claude=BLOCKED)
    run(agent="codex", codex=rule_all("confirm"))

    assert_finding(run(claude=rule_all("fixed"), edits=edited(30)), state="open", owners=["codex"])


def test_a_finding_keeps_each_lanes_latest_ruling_when_it_is_raised_again(run):
    run(codex=BLOCKED, claude=rule_all("confirm"))
    result = run(codex=rule_all("unsure"), edits=edited(30))
    assert [(one.lane, one.stance) for one in result.findings[0].rulings] == [
        ("claude", "confirm"),
        ("codex", "unsure"),
    ]

    assert [one.lane for one in run(codex=BLOCKED, edits=edited(31)).findings[0].rulings] == ["claude"]


@pytest.mark.parametrize("ours", ["info", "warning"])
def test_a_waiver_does_not_cover_what_another_session_found_graver(run, repo, user, ours):
    waive(user, repo, run(codex=reply(findings=[{**BUG, "severity": ours}])))
    run(codex=BLOCKED, session_id="other", edits=edited(30))

    assert (run().verdict, run.calls) == ("blocked", (0, 0))


def test_a_newer_rejection_of_a_request_outdates_its_saved_approval(run):
    assert run().approved
    run(codex=BLOCKED, claude=failure("quota"), session_id="two", fresh=True)
    assert (run(codex=BLOCKED, session_id="three").verdict, run.calls) == ("blocked", (0, 1))

    assert [run(session_id=name).verdict for name in (None, "four")] == ["blocked", "blocked"]


def test_findings_that_do_not_fit_a_call_get_calls_of_their_own(run, monkeypatch):
    monkeypatch.setattr("lanes.runner.prompt.FINDINGS_SIZE", 300)
    many = [finding(f"Defect {name}", "a.py", line) for line, name in enumerate("abcde", 1)]
    assert (len(run(codex=reply("blocked", many)).findings), run.calls) == (5, (1, 3))

    assert (run(codex=rule_all("fixed"), edits=edited(30)).approved, run.calls[0]) == (True, 3)


@pytest.mark.parametrize("file", ["../outside.py", "/etc/passwd", "./../x", "a\nb", ":(glob)*"])
def test_a_finding_may_name_any_path(run, file):
    assert_finding(
        run(codex=reply("blocked", [finding("Odd", file, 1, quote="root")])), location="unverified", excerpt=[]
    )


def test_cross_reviews_blind_and_at_once_and_a_clean_change_takes_two_calls(run):
    both = threading.Barrier(2, timeout=30)

    def meet(call):
        both.wait()
        return reply()

    assert (run(meet, meet, mode="cross").approved, run.calls) == (True, (1, 1))
    assert not any("Rulings" in prompts[0] for prompts in run.prompts.values())


def test_in_cross_each_lane_rules_on_what_only_the_other_raised_without_its_name(run):
    twin = {
        **BUG,
        "severity": "warning",
        "title": "Buffer overflow",
        "body": "Five overflows the buffer.",
        "line_start": 6,
    }
    own = finding("Unclosed handle", "a.py", 20, severity="warning")
    codex = reply("blocked", [BUG, own, finding("Nit", severity="info")], summary="Codex's summary")

    result = run([reply("needs-attention", [twin]), rule_all("confirm", "needs-attention")], codex, mode="cross")

    assert run.calls == (1, 2)
    second = run.prompts["claude"][1]
    assert listed_ids(second) == [assert_finding(result, "Unclosed", standing="confirmed").id]
    assert "codex" not in second.lower()
    assert '"verdict"' not in second
    lead, follower = result.findings[:2]
    assert (lead.severity, lead.folded_with, lead.raised_by) == ("blocker", follower.id, ["codex", "claude"])
    assert (run(mode="cross").verdict, run.calls) == ("blocked", (0, 0))
    later = run(codex=rule_all("fixed"), mode="cross", edits=edited(30))
    assert_finding(later, id=follower.id, state="open")


def test_self_is_one_provider_twice_with_a_contrarian_second_pass(run, repo):
    result = run(claude=[BLOCKED, reply()], mode="self", agent="claude")

    assert run.calls == (0, 2)
    assert "Argue the opposite" in run.prompts["claude"][1]
    assert result.lanes[1].artifact.endswith("/claude-challenge.json")
    testing.assert_challenged(result, repo)


def test_one_agent_cannot_cross(run):
    with pytest.raises(UsageError, match="needs both agents"):
        run(mode="cross", agent="codex")


@pytest.fixture
def three_parts(repo, monkeypatch):
    monkeypatch.setattr("lanes.runner.unseen._room", lambda plan, file_list: 700)
    write(repo, {"b.py": LINES.replace("line", "bbbb"), "c.py": LINES.replace("line", "cccc")})


def test_parts_are_pipelined_and_each_is_challenged_with_its_own_findings(run, three_parts):
    challenged = threading.Event()

    def last(call):
        assert challenged.wait(30)
        return reply()

    run(lambda call: challenged.set() or reply(), [BLOCKED, reply(), last])

    assert [BUG["body"] in prompt for prompt in run.prompts["claude"]] == [True, False, False]
    assert all(f"{name} (added)" in prompt for prompt in run.prompts["codex"] for name in ("a.py", "b.py", "c.py"))


def test_a_failed_part_is_an_error_and_only_it_is_repeated(run, three_parts):
    assert (run(codex=[reply(), failure("timeout"), reply()]).verdict, run.calls) == ("error", (3, 3))

    assert (run().verdict, run.calls) == ("approved", (1, 0))
    assert "bbbb_1" in run.prompts["codex"][0]
    assert "cccc_1" not in run.prompts["codex"][0]


def test_a_fix_that_an_unfinished_review_saw_does_not_survive_its_undoing(run, repo, request):
    run(codex=BLOCKED)
    request.getfixturevalue("three_parts")
    assert_finding(run(codex=[rule_all("fixed"), failure("quota")], edits=edited(5)), state="fixed")

    run(edits={"a.py": LINES})
    assert "+5 line_5 = 5" in run.prompts["codex"][0]


def test_a_quota_error_ends_a_lanes_parts(run, three_parts):
    assert (run(codex=failure("quota")).verdict, run.calls) == ("error", (1, 3))


@pytest.mark.parametrize(("command", "cause"), [("echo 2 failed; exit 1", "2 failed"), ("sleep 60", "did not finish")])
def test_a_failed_check_blocks_at_no_call_and_is_forgotten_once_it_passes(run, repo, command, cause):
    result = run(check=command, check_timeout=0.5)

    assert (result.verdict, run.calls) == ("blocked", (0, 0))
    assert_finding(result, cause)
    testing.assert_records_valid(repo)
    assert run(check="test -f a.py").findings == []
    assert "test -f a.py" in run.prompts["codex"][0]


def test_a_pass_on_another_tree_is_no_fact(run, repo, user):
    user.git(repo, "add", "a.py")
    for options in ({"staged": True, "check": "true", "edits": edited(5)}, {"check": "echo more >> a.py"}):
        result = run(**options)
        assert "they passed" not in run.prompts["codex"][0]
        assert any("not on the tree under review" in notice for notice in result.notices)


def test_a_session_in_progress_never_reads_as_approved(run, repo):
    seen = []

    def look(call):
        registry = json.loads((repo / REPORTS / "session_registry.json").read_text())
        seen.append(
            (
                registry["sessions"]["main/scripted-reviewer"]["status"],
                list(repo.glob(f"{REPORTS}/artifacts/*/*/*.json")),
            )
        )
        return reply()

    assert run().approved
    run(codex=look, edits=edited(5))
    assert seen == [("running", [])]


def test_a_waiver_does_not_cover_the_same_words_about_another_name_on_its_line(run, repo, user):
    def injection(name):
        body = f"The {name} argument is put into the statement without escaping, which allows injection."
        return reply("blocked", [finding("Injection", "a.py", 5, quote="run(table, uid)", body=body)])

    waive(user, repo, run(codex=injection("table"), edits=edited(5, "run(table, uid)")))

    assert run(codex=injection("uid"), edits={"b.py": "1\n"}).verdict == "blocked"


def test_an_open_finding_explains_a_rejection_only_if_the_reply_stands_by_it(run):
    run(codex=BLOCKED)

    assert_finding(run(codex=reply("blocked", summary="It drops the table."), edits=edited(30)), "drops the table")


def test_a_fault_of_ours_leaves_the_round_on_record_as_an_error(run, repo):
    with pytest.raises(ZeroDivisionError):
        run(codex=BLOCKED, claude=lambda call: 1 / 0)

    [session] = json.loads((repo / REPORTS / "session_registry.json").read_text())["sessions"].values()
    assert session["status"] == "error"
    assert (run().verdict, run.calls) == ("blocked", (0, 1))
