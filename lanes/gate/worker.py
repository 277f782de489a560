"""The detached process that runs one audit. Its argument is the job; its output, if awaited, the outcome."""

import json
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from lanes.files import explained
from lanes.gate import views
from lanes.gate.audit import Audit, logged
from lanes.gate.outcome import Outcome
from lanes.gate.state import Gate
from lanes.runner.fix import fix


def work(gate: Gate, job: dict[str, Any]) -> Outcome | None:
    """None where there was nothing to audit."""
    with logged(gate) as log:
        audit = Audit(gate, log, str(job.get("conversation") or ""), job.get("remark", ""))
        try:
            if job.get("submitted") and not _has_submission(gate):
                return None
            plan = audit.plan()
            with gate.state() as state:
                if plan.change.tree in state.approved and not audit.items:
                    return Outcome("approved", plan.change.tree)
            if plan.is_empty and not plan.objections:
                return Outcome.failed(gate.say("unchanged"))
            log.write(f"audit of {plan.change.tree[:12]} starts")
            review = audit.run(plan)
            if job.get("submitted") and gate.options["auto_fix"] and review.lanes:
                fix(plan, review, audit.plan, audit.run, gate.options["max_rounds"], log)
        except (Exception, KeyboardInterrupt) as error:
            with suppress(Exception):
                audit.settle(
                    Outcome.failed(str(explained(error)) if isinstance(error, Exception) else "Interrupted.")
                )
        for line in (*audit.outcome.notices, f"audit ends: {audit.outcome.verdict} {audit.outcome.problem}"):
            log.write(line)
        return audit.outcome


def _has_submission(gate: Gate) -> bool:
    """An earlier audit may have answered it. A tag that is in no item's heading gets a message."""
    if any(item.tag == gate.pin["tags"][0] for item in views.items(gate)):
        return True
    if views.has_stray_trigger(gate):
        gate.post(gate.say("stray_tag", tag=gate.pin["tags"][0], file=gate.pin["watch"]))
    with gate.state() as state:
        views.refresh(gate, state)
    return False


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job, gate = json.loads(sys.argv[1]), Gate.require(Path.cwd())
    try:
        outcome = work(gate, job)
    except Exception as error:
        outcome = Outcome.failed(str(explained(error)))
    if not outcome:
        return
    if job["awaited"]:
        # If the hook has given up waiting, the pipe is closed, and the next hook tells the agent.
        with suppress(OSError), open(sys.stdout.fileno(), "w", closefd=False) as pipe:
            gate.place.collect()  # an older result
            pipe.write(json.dumps(vars(outcome)))
            pipe.flush()
            return
    gate.post(outcome.report(gate))


if __name__ == "__main__":
    main()
