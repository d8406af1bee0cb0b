"""Put a file through one trial, and say what is wrong with it, if anything is."""

import ast
import io
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, redirect_stdout
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from llama_edu.answers import comparing
from llama_edu.answers.errors import explain, trouble_of
from llama_edu.answers.problem import Problem
from llama_edu.answers.shortcuts import forbidding
from llama_edu.stages import reading, versions
from llama_edu.stages.building import Fault
from llama_edu.stages.catalogue import Stage
from llama_edu.stages.observing import Step
from llama_edu.stages.trials import Trial

TOLERANCE = 1e-3
PRINTED_LINES = 12
Outcome = Step | BaseException


@cache
def _solution(source: str = versions.FINISHED) -> ModuleType:
    return versions.as_module(source, Path("finished.py"))


def judge(stage: Stage, trial: Trial, file: ModuleType, source: str, small: bool) -> Problem | None:
    """None if the file does as the solution does."""
    expected = list(trial.run(trial.oracle or _solution()))
    printed = io.StringIO()
    with redirect_stdout(printed), forbidding(["rms_norm"]) if small else nullcontext():
        outcomes = list(_outcomes(trial, file))
    index = _agreeing(outcomes, expected)
    if index == len(outcomes):
        return None
    got, mistake = outcomes[index], _known_mistake(stage, trial, outcomes, index) if small else ""
    diagnosis = f"{stage.mistakes[mistake][0]} " if mistake else ""
    if isinstance(got, Step) and (line := reading.blank_forward(source, stage.defines)):
        return Problem(f"Its parameters are right. Now write `forward`, at line {line}.")
    if isinstance(got, BaseException):
        message = diagnosis + describe_error(got, str(file.__file__), source)
    else:
        message = _describe_difference(got, expected[index], diagnosis)
    message += f"\n\nIt was tried on {trial.setting}."
    if lines := printed.getvalue()[:10_000].splitlines()[:PRINTED_LINES]:
        message += " It printed:\n\n" + "\n".join(f"    {line[:200]}" for line in lines)
    return Problem(message, mistake, "" if isinstance(got, Step) else trouble_of(got))


def _outcomes(trial: Trial, file: Any) -> Iterator[Outcome]:
    try:
        yield from trial.run(file)
    except BaseException as error:  # exit() too
        yield error


def _agreeing(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> int:
    """How many outcomes, from the first on, are the same."""

    def agree(got: Outcome, want: Outcome) -> bool:
        if isinstance(got, Step) and isinstance(want, Step):
            return comparing.agree(got.value, want.value, TOLERANCE)
        return type(got) is type(want) and str(got) == str(want)

    return len(list(takewhile(bool, map(agree, ours, theirs))))


def _known_mistake(stage: Stage, trial: Trial, outcomes: list[Outcome], first_wrong: int) -> str:
    """The mistake that behaves as the file does for longest, if that is beyond the first fault."""
    reach = {
        id: _agreeing(outcomes, list(_outcomes(trial, _solution(versions.edited(edits)))))
        for id, (_, edits) in stage.mistakes.items()
    }
    best = max(reach, key=reach.__getitem__)
    return best if reach[best] > first_wrong else ""


def _describe_difference(got: Step, want: Step, diagnosis: str) -> str:
    name, actual, expected = next(_wrong_on_the_way(got, want), (want.name, got.value, want.value))
    if not isinstance(expected, Tensor):
        where = f"Look at {name}."
    elif name != want.name:
        where = f"The first wrong tensor is {name}, on the way to {want.name}."
    else:
        where = f"The first wrong tensor is {name}."
    if form := comparing.wrong_form(actual, expected):
        return f"{diagnosis}{where} {form}"
    return f"{diagnosis}{where}\n\n{comparing.side_by_side(actual, expected, TOLERANCE)}"


def _wrong_on_the_way(got: Step, want: Step) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Right code need not make the same tensors, so only those of the right size can be wrong."""
    for name, tensors in want.on_the_way.items():
        for expected in tensors:
            alike = [
                tensor.reshape(expected.shape).to(expected.dtype)
                for tensor in got.on_the_way.get(name, [])
                if tensor.numel() == expected.numel()
            ]
            if alike and not any(comparing.agree(t, expected, TOLERANCE) for t in alike):
                yield name, alike[0], expected


def describe_error(error: BaseException, filename: str, source: str) -> str:
    """With each of the learner's lines that led to it, and the shapes on the last."""
    if isinstance(error, Fault):
        line = reading.line_of(source, error.owner, error.attribute)
        return f"{error}{reading.quote(source, line)}"
    said = explain(error)
    own = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == filename
    ][-4:]
    if not own:
        return said
    frame, line = own[-1]
    chain = "".join(reading.quote(source, number)[1:] for _, number in own)
    shapes = ", ".join(
        f"{name} is {list(value.shape)}"
        for name in _names_at(source, line)
        if isinstance(value := frame.f_locals.get(name), torch.Tensor)
    )
    return f"{said}\n{chain}" + (f"\n    where {shapes}" if shapes else "")


def _names_at(source: str, line: int) -> Iterable[str]:
    names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    return sorted({node.id for node in names if node.lineno == line})
