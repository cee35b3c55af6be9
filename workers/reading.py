"""Nodes whose agent changes nothing, and returns typed JSON: readers, planners and researchers."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from sayso import outputs
from sayso.errors import BadInput
from sayso.findings import Claim, Proposal
from workers import attempts, discovery, grading, handoffs, prompts, replies, runs
from workers.attempts import CHANGE, Grade, Ruling
from workers.models import Attempt
from workers.runners import Result, Runner
from workers.shifts import Shift

_CLAIMS = TypeAdapter(Annotated[list[Claim], Field(max_length=50)])


def read(shift: Shift, agent: Runner) -> Grade:
    form = prompts.output_form(shift.contract)
    return _attempt(shift, agent, "output", form, lambda text: output(shift, text))


def research(shift: Shift, agent: Runner) -> Grade:
    return _attempt(
        shift, agent, "claims", prompts.CLAIMS, lambda text: replies.read(text, "claims", _CLAIMS)
    )


def plan(shift: Shift, agent: Runner) -> Grade:
    def proposal(text: str) -> Proposal:
        found = replies.read(text, "plan", TypeAdapter(Proposal))
        if found.file is not None:
            try:
                source = json.dumps(found.file, indent=1, ensure_ascii=False)
                runs.plan(shift.node.run.project, "file.json", source)
            except BadInput as error:
                raise ValueError(str(error)) from None
        elif shift.contract.answer:
            raise ValueError("you have had your one question, so propose a `file`")
        return found

    return _attempt(shift, agent, "plan", prompts.plan_form(shift.contract), proposal)


def output(shift: Shift, text: str) -> Any:
    """A reader's or a maker's. Raises ValueError unless it fits the contract."""
    value = replies.read(text, "output", outputs.reader(shift.contract.output))
    discovery.require_writable(runs.graph_of(shift.node.run), shift.contract, value)
    return value


def take_answer(
    shift: Shift, attempt: Attempt, said: Result, parse: Callable[[str], object]
) -> Ruling:
    """Keeps what it said and, only if that is usable, its result."""
    result = b""
    try:
        result = to_json(parse(replies.answer(said)), indent=2)
        ruling = Ruling(CHANGE, True, "The answer fits its schema.", said.done.seconds)
    except ValueError as error:
        evidence = f"{said.errors[-1000:]}\n{replies.unusable(error)}".lstrip()
        ruling = Ruling(CHANGE, False, evidence, said.done.seconds)
    contents = {"output": said.transcript.encode(), "refused": "\n".join(said.refused).encode()}
    with shift.lease.writing():
        attempts.record_work(attempt, contents | {"result": result}, usable=ruling.passed)
    return ruling


def _attempt(
    shift: Shift, agent: Runner, key: str, form: str, parse: Callable[[str], object]
) -> Grade:
    found = shift.guides(agent.role.skills)
    prompt = prompts.for_reader(shift.contract, agent.role, found, handoffs.of(shift), form)
    shift.show(shift.root, shift.base)
    attempt = shift.start(agent, {"skipped": found.skipped}, prompt=prompt)
    ruling = take_answer(shift, attempt, shift.ask(agent, attempt, prompt, key), parse)
    return grading.check(shift, attempt, ruling) if ruling.passed else Grade(attempt, [ruling])
