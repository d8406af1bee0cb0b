"""What runs in the process that tries one student's answers."""

import __future__

import ast
import linecache
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any
from unittest.mock import Mock

from llama_edu.answers import learner_code
from llama_edu.answers.errors import trouble_of
from llama_edu.answers.problem import TROUBLES
from llama_edu.answers.running import Refusal, undisturbed
from llama_edu.answers.worker import limited
from llama_edu.classroom.grading import own_exercises
from llama_edu.classroom.grading.attempts import Attempt, attempts
from llama_edu.classroom.program import Program, Source
from llama_edu.course.exercises.exercise import EXERCISES, Exercise
from llama_edu.course.exercises.grading import grade
from llama_edu.course.exercises.result import Result
from llama_edu.course.exercises.tutor import solution

_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag


class _Copied(Refusal):
    trouble = "copied"


def serve(job: dict[str, Any], requests: Iterator[dict[str, Any]]) -> Iterator[Any]:
    """First None, and then for each exercise asked for, the fields of its Mark."""
    exercises, home = EXERCISES | own_exercises.load(job["exercises"], "exercises.py"), os.getcwd()
    sys.path += job["folders"]  # last, so that a student's random.py breaks nothing
    program = cache(lambda name: Program([Source(*source) for source in job["files"][name]]))
    yield None
    for request in requests:
        exercise = exercises[request["id"]]
        with limited(request["limits"]):
            os.chdir(home)
            found = [
                one for name in request["files"] for one in attempts(program(name), exercise.id)
            ]
            mark = _best(exercise, found, job["seed"])
        yield mark if found else ("not attempted", "No answer to it was found.")


def _best(exercise: Exercise, found: Iterable[Attempt], seed: int) -> tuple[str, ...]:
    """Students can check our exercises as often as they like, so any attempt may pass. On a
    teacher's own only the last counts, or a list of guesses would."""
    failures = []
    for attempt in found:
        result = _try(exercise, attempt, seed)
        if result.passed:
            return "passed", ""
        if result.attempted:
            text = result.message.removeprefix(f"{exercise.id}: not yet. ")[:20_000]
            text += f"\n\nThis is about {attempt.where}."
            failures.append(("failed", text, result.mistake, result.trouble))
            if exercise.id not in EXERCISES:
                break
    return failures[0] if failures else ("not attempted", "")


def _try(exercise: Exercise, attempt: Attempt, seed: int) -> Result:
    if attempt.problem:
        return Result(False, attempt.problem, trouble="syntax")
    errors: list[BaseException] = []
    try:
        with undisturbed(), _without_the_solution(exercise):
            answer = _evaluate(attempt, errors)
        result = grade(exercise, answer) and grade(exercise, _watched(exercise, answer), seed)
    except BaseException as error:
        first = [*errors, error][0]
        return Result(False, learner_code.describe_error(first), trouble=trouble_of(first))
    if result.passed and any(grade(exercise, wrong) for _, wrong in exercise.mistakes.values()):
        said = "It changes the checker, which then passes wrong answers too."
        return Result(False, said, trouble="tampered")
    if errors and not result.passed:
        said = f"Something that it uses failed first. {learner_code.describe_error(errors[0])}"
        trouble = result.trouble or trouble_of(errors[0])
        return Result(False, f"{result.message}\n\n{said}", mistake=result.mistake, trouble=trouble)
    return result


def _evaluate(attempt: Attempt, errors: list[BaseException]) -> Any:
    """A step's error is only noted, since the answer may not need that step after all."""
    names: dict[str, Any] = {"__name__": "__main__", "display": Mock(), "get_ipython": Mock()}
    for step in attempt.steps:
        path, text = f"<{step.source.name}>", step.source.text
        linecache.cache[path] = (len(text), None, text.splitlines(True), path)
        try:
            exec(compile(ast.Module([step.node], []), path, "exec", _LAZY_ANNOTATIONS), names)
        except Refusal:
            raise
        except BaseException as error:
            errors.append(error)
    return eval(attempt.answer, names)


def _watched(exercise: Exercise, answer: Any) -> Any:
    def watched(*arguments: Any) -> Any:
        with _without_the_solution(exercise):
            return answer(*arguments)

    return watched if callable(answer) else answer


@contextmanager
def _without_the_solution(exercise: Exercise) -> Iterator[None]:
    """Under whatever name it was imported."""
    ours: list[Callable[..., Any]] = [exercise.solution, solution]

    def on_call(frame: FrameType, event: str, _: Any) -> None:
        if any(frame.f_code is function.__code__ for function in ours):
            raise _Copied(TROUBLES["copied"])

    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(None)
