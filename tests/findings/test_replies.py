"""What counts as a reply, and the schema that asks for one."""

import json

import pytest

from lanes.agents.codex.schema import strict
from lanes.findings.reply import MAX_REPLY, BadReply, read_reply, reply_schema
from lanes.result import Defect
from lanes.testing import finding, reply, ruling

APPROVAL = json.dumps(reply())


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        *((json.dumps(reply(word)), word) for word in ("approved", "needs-attention", "blocked")),
        *((json.dumps(reply(word)), "approved") for word in ("clear", "approve")),
        (f"\n```JSON\n{APPROVAL}\n```\n", "approved"),
        (APPROVAL.ljust(MAX_REPLY), "approved"),
    ],
    ids=lambda value: value[:30],
)
def test_a_valid_reply_keeps_its_verdict(text, verdict):
    assert read_reply(text).verdict == verdict


def test_rulings_and_locations_may_be_absent_and_text_stays_as_written():
    bare = {"severity": "info", "code": "other", "title": "세금 \ud83d", "body": "", "recommendation": ""}

    read = read_reply(json.dumps({"verdict": "approved", "summary": "", "findings": [bare], "next_steps": []}))

    assert read.rulings == []
    assert read.findings == [Defect(**{**bare, "title": "세금 ?"})]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "This cannot be approved.",
        f"Here it is: {APPROVAL}",
        f"```json\n{APPROVAL}\n```\nBut do not merge.",
        APPROVAL + APPROVAL,
        APPROVAL[:-1],
        f"[{APPROVAL}]",
        '{"verdict": "blocked", ' + APPROVAL[1:],
        APPROVAL.ljust(MAX_REPLY + 1),
        "[" * 100_000,
        json.dumps(reply("fine")),
        json.dumps({**reply(), "findings": None}),
        json.dumps({**reply(), "issues": [finding("Hidden")]}),
        json.dumps(reply(findings=[finding("Odd", severity="critical")])),
        json.dumps(reply(rulings=[ruling("F-123456", "maybe")])),
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_a_bad_reply(text):
    with pytest.raises(BadReply):
        read_reply(text)


def test_a_bad_reply_says_what_is_wrong_with_it():
    with pytest.raises(BadReply, match="not one JSON object"):
        read_reply("Looks fine.")


def test_the_schema_allows_no_other_keys():
    assert reply_schema(with_rulings=True)["additionalProperties"] is False


@pytest.mark.parametrize("with_rulings", [True, False])
def test_codexs_schema_is_closed_and_requires_every_key(with_rulings):
    schema = strict(reply_schema(with_rulings))

    properties = schema["properties"]
    assert set(properties) == {"verdict", "summary", "findings", "next_steps", *["rulings"] * with_rulings}
    assert properties["verdict"]["enum"] == ["approved", "needs-attention", "blocked"]
    for node in (schema, *(properties[key]["items"] for key in ("findings", "rulings")[: 1 + with_rulings])):
        assert (node["additionalProperties"], node["required"]) == (False, list(node["properties"]))
