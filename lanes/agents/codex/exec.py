"""Codex, as `codex exec`, held to reading the checkout whatever the user's own configuration allows."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from lanes.agents import launch
from lanes.agents.base import Answer, Call, LaneError
from lanes.agents.codex import limits, output, overload, session
from lanes.agents.codex.installed import InstalledCodex
from lanes.agents.codex.schema import strict
from lanes.process import Finished
from lanes.result import Conversation, Usage


class CodexExec(InstalledCodex):
    transport = "exec"
    can_resume = True

    def ask(self, call: Call) -> Answer:
        before = session.tally(call.resume.id) if call.resume else session.Tally()
        deadline = time.monotonic() + call.timeout
        done = self._run(call)
        conversation_id = output.conversation_id(done)
        try:
            if conversation_id and _is_overloaded(done) and output.has_run_a_command(done):
                done = self._outlast_overload(call, conversation_id, deadline) or done
            launch.check_ended_by_itself(done, call)
            answer = output.read_answer(done, call.resume)
            after = session.tally(conversation_id)
            answer.compacted = session.was_compacted(before, after)
            answer.quota = after.quota
            return answer
        except LaneError as error:
            limits.note_reset(error, session.tally(conversation_id).quota)
            raise
        finally:
            if conversation_id and not call.keep and not call.resume:
                self._delete(conversation_id)

    def _outlast_overload(self, call: Call, conversation_id: str, deadline: float) -> Finished | None:
        """The last of the further turns, if there was time for one."""
        go_on = replace(call, prompt=overload.GO_ON, resume=Conversation(conversation_id, Usage()))
        done = None
        for pause in overload.PAUSES:
            if time.monotonic() + pause >= deadline:
                break
            if call.stop.wait(pause):
                raise LaneError.stopped()
            done = self._run(replace(go_on, timeout=deadline - time.monotonic()))
            if not _is_overloaded(done):
                break
        return done

    def _run(self, call: Call) -> Finished:
        sandbox = self.sandbox()
        # Not `--ephemeral`, under which nothing shows a compaction.
        command = [self.program, "exec", "--json", "--ignore-rules", *self.lockdown, *sandbox.flags(call.cwd)]
        command += ["--cd", str(call.cwd)]  # A resumed conversation would stay in the checkout where it began.
        command += ["-m", call.model, "-c", f'model_reasoning_effort="{call.effort}"']
        with TemporaryDirectory(prefix="agent-turn-") as folder:
            schema = Path(folder, "reply.json")
            schema.write_bytes(orjson.dumps(strict(call.schema)))
            command += ["--output-schema", str(schema)]
            if call.resume:
                command += ["resume", call.resume.id]
            command.append("-")  # The prompt comes on standard input.
            env = self.env | sandbox.variables
            tool_uses = partial(output.tool_uses, call.cwd)
            return launch.send_prompt(command, call.cwd, env, call, output.messages, tool_uses)

    def _delete(self, conversation_id: str) -> None:
        """Codex also lists a conversation in its databases, so removing the file would not be enough."""
        with suppress(LaneError):
            launch.probe([self.program, *self.lockdown, "delete", "--force", conversation_id], self.env)


def _is_overloaded(done: Finished) -> bool:
    try:
        output.read_answer(done)
    except LaneError as error:
        return error.overloaded and not done.ended_by
    return False
