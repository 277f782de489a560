"""The model that says whether a case holds its defect, and which findings describe that defect."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from lanes import agents, files
from lanes.agents.base import Call, LaneError
from lanes.change.checkout import lease
from lanes.change.parts import as_one_text
from lanes.evaluation.results import JudgedFinding
from lanes.evaluation.trial import FAULTS_OF_THE_ARM, Stopped
from lanes.findings.reply import BadReply, without_code_fence
from lanes.result import Usage
from lanes.runner.intent import describe_intent
from lanes.runner.plan import Subject
from lanes.runner.retry import Connection
from lanes.stored import typed
from lanes.templates import fence, json_lines
from lanes.text import mask, mask_secrets, shortened

LONGEST_DIFF = 60_000
LONGEST_TEXT = 2000
FINDINGS_A_CALL = 60
Batch = list[list[JudgedFinding]]
"""What one call is asked about. Findings with the same words are shown once."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Validity(Strict):
    reason: str
    holds_the_defect: bool
    defect: str


class Match(Strict):
    finding: int
    reason: str
    defects: list[int]


class Matches(Strict):
    findings: list[Match]


T = TypeVar("T", bound=Strict)


class Unjudged(Exception):
    """The judge gave no usable answer about this case. It may about the next."""


@dataclass
class SavedAnswer:
    text: str
    usage: Usage
    failure: str = ""
    """Why there is no text. Like an arm's error, it is not paid for twice."""


class Judge:
    """Each answer is saved under its question, so that no question is asked twice."""

    def __init__(self, connection: Connection, folder: Path, timeout: float):
        self.connection = connection
        self.folder = folder / "judge"
        self.timeout = timeout

    @property
    def name(self) -> str:
        config = self.connection.config
        return f"{config.agent} ({config.model} / {config.effort})"

    def validity_prompt(self, change: Subject, fix: Subject, claim: str | None) -> str:
        told = {"What the case says is wrong": claim or ""}
        return self.connection.templates.render(
            "judge/validity.md",
            change=fence("CHANGE", _diff(change, first=set(fix.change.files))),
            fix=fence("FIX", _diff(fix, first=set(change.change.files))),
            message=fence("MESSAGE", describe_intent(fix.repo, fix.target, fix.commits, fix.filters, told)),
        )

    def validate(self, change: Subject, prompt: str, usage: Usage) -> Validity:
        """Adds what the answer cost to `usage`, here and below."""
        answer = self._ask(change, prompt, Validity, _check_validity, usage)
        return Validity(
            reason=mask(answer.reason), holds_the_defect=answer.holds_the_defect, defect=mask(answer.defect)
        )

    def match(self, change: Subject, defects: list[str], findings: Sequence[JudgedFinding], usage: Usage) -> None:
        """Writes its word into the findings."""
        for batch in _batches(findings):
            check = partial(_check_matches, findings=len(batch), defects=len(defects))
            for match in self._ask(change, self._matches_prompt(defects, batch), Matches, check, usage).findings:
                for finding in batch[match.finding - 1]:
                    finding.defects = sorted({number - 1 for number in match.defects})
                    finding.reason = mask(match.reason)

    def has_matched(self, defects: list[str], findings: Sequence[JudgedFinding]) -> bool:
        return all(self.saved(self._matches_prompt(defects, batch)) for batch in _batches(findings))

    def saved(self, prompt: str) -> SavedAnswer | None:
        data = files.read_json(self._path(prompt))
        return None if data is None else typed(SavedAnswer, data)

    def _matches_prompt(self, defects: list[str], batch: Batch) -> str:
        known = json_lines({"defect": number, "text": _short(text)} for number, text in enumerate(defects, 1))
        shown = json_lines({"finding": number, **_as_shown(alike[0])} for number, alike in enumerate(batch, 1))
        templates = self.connection.templates
        return templates.render("judge/matches.md", defects=fence("DEFECTS", known), findings=fence("FINDINGS", shown))

    def _ask(self, change: Subject, prompt: str, kind: type[T], check: Callable[[T], None], usage: Usage) -> T:
        """Raises Stopped or Unjudged."""
        read = partial(_read, kind, check)
        saved = self.saved(prompt)
        if not saved:
            saved = self._call(change, prompt, kind, read)
            files.write_json(self._path(prompt), saved)
        usage.add(saved.usage)
        if saved.failure:
            raise Unjudged(saved.failure)
        return read(saved.text)

    def _call(self, change: Subject, prompt: str, kind: type[T], read: Callable[[str], T]) -> SavedAnswer:
        config = self.connection.config
        stop = threading.Event()
        usage = Usage()
        with lease(change.disclosure, stop) as checkout:
            call = Call(prompt, kind.model_json_schema(), config.model, config.effort, checkout, self.timeout, stop)
            try:
                self.connection.about()
                answer, _ = self.connection.validated(call, usage, read)
            except LaneError as error:
                cause = agents.explain(config.agent, error)
                if error.kind not in FAULTS_OF_THE_ARM:
                    raise Stopped(cause) from None
                return SavedAnswer("", usage, cause)
        return SavedAnswer(answer.model_dump_json(), usage)

    def _path(self, prompt: str) -> Path:
        return self.folder / f"{files.digest(self.name, prompt)}.json"


def _read(kind: type[T], check: Callable[[T], None], text: str) -> T:
    try:
        answer = kind.model_validate_json(without_code_fence(text))
    except ValidationError as error:
        first = error.errors()[0]
        raise BadReply(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    check(answer)
    return answer


def _check_validity(answer: Validity) -> None:
    if not answer.reason.strip() or (answer.holds_the_defect and not answer.defect.strip()):
        raise BadReply("`reason` or `defect` is empty")


def _check_matches(answer: Matches, findings: int, defects: int) -> None:
    if sorted(match.finding for match in answer.findings) != list(range(1, findings + 1)):
        raise BadReply(f"it needs exactly one entry for each of the findings 1 to {findings}")
    for match in answer.findings:
        if not match.reason.strip() or not all(1 <= number <= defects for number in match.defects):
            raise BadReply(f"finding {match.finding} has no reason, or names a defect that is not listed")


def _batches(findings: Sequence[JudgedFinding]) -> list[Batch]:
    """The findings of all arms are mixed, in the order of a hash, so that nothing tells whose each is."""
    by_text: dict[str, list[JudgedFinding]] = {}
    for finding in findings:
        by_text.setdefault(files.digest(_as_shown(finding)), []).append(finding)
    mixed = [by_text[name] for name in sorted(by_text)]
    return [mixed[start : start + FINDINGS_A_CALL] for start in range(0, len(mixed), FINDINGS_A_CALL)]


def _as_shown(finding: JudgedFinding) -> dict[str, str]:
    """Without its lane, its severity and its line numbers, so that the judge goes by its words."""
    file = finding.place.rpartition(":")[0] or finding.place
    texts = {"title": finding.title, "body": finding.body, "file": file, "quote": finding.quote or ""}
    return {key: _short(text) for key, text in texts.items() if text}


def _short(text: str) -> str:
    return shortened(mask_secrets(text), LONGEST_TEXT)


def _diff(subject: Subject, first: set[str]) -> str:
    """The `first` files lead, since a long diff loses its end."""
    changed = sorted(subject.change.files.values(), key=lambda file: file.path not in first)
    text = as_one_text(changed)
    return text if len(text) <= LONGEST_DIFF else text[:LONGEST_DIFF] + "\n[The rest is cut.]"
