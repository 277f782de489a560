"""The schema that a lane is given, and the reading of its answer."""

import json
import re
from functools import cache
from typing import Any, Literal, NotRequired, TypedDict, cast

import orjson

from lanes.files import schema
from lanes.result import Severity, Stance

MAX_REPLY = 1_000_000
APPROVALS = ("clear", "approve")
CODE_FENCE = re.compile(r"```(?:json)?\n(.*)\n```", re.DOTALL | re.IGNORECASE)


class Pointer(TypedDict):
    file: NotRequired[str | None]
    line_start: NotRequired[int | None]
    line_end: NotRequired[int | None]
    quote: NotRequired[str | None]


class Raised(Pointer):
    severity: Severity
    code: str
    title: str
    body: str
    recommendation: str


class Ruled(Pointer):
    id: str
    stance: Stance
    reason: str


class Reply(TypedDict):
    verdict: Literal["approved", "needs-attention", "blocked"]
    summary: str
    findings: list[Raised]
    next_steps: list[str]
    rulings: list[Ruled]


class BadReply(ValueError):
    pass


def reply_schema(with_rulings: bool) -> dict[str, Any]:
    whole = schema("reply")
    properties = {key: value for key, value in whole["properties"].items() if with_rulings or key != "rulings"}
    kept = {key: whole[key] for key in ("type", "required", "additionalProperties")}
    return {**kept, "properties": properties}


def strict(node: dict[str, Any]) -> dict[str, Any]:
    """The form that OpenAI's structured output demands: closed objects with every key required."""
    if "items" in node:
        return {**node, "items": strict(node["items"])}
    if "enum" in node:
        return {**node, "enum": [value for value in node["enum"] if value not in APPROVALS]}
    if "properties" not in node:
        return node
    properties = {key: strict(value) for key, value in node["properties"].items()}
    return {**node, "properties": properties, "required": list(properties), "additionalProperties": False}


def load_json(text: str) -> Any:
    """One JSON value. A repeated key is refused, since either of its values could be the one meant."""

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(unique := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return unique

    try:
        value = json.loads(text, object_pairs_hook=table)
        # Half an emoji, which JavaScript leaves where it cuts a line, is JSON that no record could hold.
        return orjson.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise BadReply(f"it is not one JSON object ({error})") from None


def read_reply(text: str) -> Reply:
    if len(text) > MAX_REPLY:
        raise BadReply(f"it is longer than {MAX_REPLY} characters")
    fenced = CODE_FENCE.fullmatch(text.strip())
    value = load_json(fenced[1] if fenced else text)
    if problem := next(validator("reply").iter_errors(value), None):
        raise BadReply(f"{problem.json_path} does not fit the schema: {problem.message[-200:]}")
    verdict = "approved" if value["verdict"] in APPROVALS else value["verdict"]
    return cast(Reply, {"rulings": [], **value, "verdict": verdict})


@cache
def validator(name: str) -> Any:
    from jsonschema import Draft7Validator

    return Draft7Validator(schema(name))
