"""What runs in the process that tries one student's answers."""

import ast
import linecache
import os
import sys
from collections.abc import Iterator
from typing import Any

from llama_edu.answers import learner_code
from llama_edu.answers.running import undisturbed
from llama_edu.answers.worker import limited
from llama_edu.classroom.grading import own_exercises
from llama_edu.classroom.grading.attempts import Attempt, Program, Source
from llama_edu.course.exercises.exercise import EXERCISES, Exercise
from llama_edu.course.exercises.grading import grade
from llama_edu.course.exercises.result import Result


def serve(job: dict[str, Any], requests: Iterator[dict[str, Any]]) -> Iterator[Any]:
    """First None, and then for each exercise asked for, its status and message."""
    exercises, home = EXERCISES | own_exercises.load(job["exercises"], "exercises.py"), os.getcwd()
    sys.path += job["folders"]  # last, so that a student's random.py breaks nothing
    programs: dict[str, Program] = {}
    yield None
    for request in requests:
        exercise, result = exercises[request["id"]], None
        with limited(request["limits"]):
            for name in request["files"]:
                if name not in programs:
                    programs[name] = Program([Source(*source) for source in job["files"][name]])
            for attempt in (a for n in request["files"] for a in programs[n].attempts(exercise.id)):
                os.chdir(home)
                if (result := _try(exercise, attempt, job["seed"])).attempted:
                    break
        if result is None or not result.attempted:
            yield ["not attempted", "No answer to it was found." if result is None else ""]
        else:
            text = result.message.removeprefix(f"{exercise.id}: not yet. ")
            yield ["passed", ""] if result.passed else ["failed", text[:20_000]]


def _try(exercise: Exercise, attempt: Attempt, seed: int) -> Result:
    if attempt.problem:
        return Result(False, attempt.problem)
    names: dict[str, Any] = {"__name__": "__main__"}
    errors: list[BaseException] = []
    with undisturbed():
        for step in attempt.steps:
            path, text = f"<{step.source.name}>", step.source.text
            linecache.cache[path] = (len(text), None, text.splitlines(True), path)
            try:
                exec(compile(ast.Module([step.node], []), path, "exec"), names)
            except BaseException as error:  # the answer may not need it after all
                errors.append(error)
        try:
            answer = eval(attempt.answer, names)
        except BaseException as error:
            return Result(False, learner_code.describe_error([*errors, error][0]))
    try:
        result = grade(exercise, answer) and grade(exercise, answer, seed)
    except BaseException as error:
        return Result(False, learner_code.describe_error(error))
    if result.passed and not _tells_right_from_wrong(exercise):
        return Result(False, "It changes the checker, which then passes wrong answers too.")
    if errors and not result.passed:
        said = f"Something that it uses failed first. {learner_code.describe_error(errors[0])}"
        return Result(False, f"{result.message}\n\n{said}")
    return result


def _tells_right_from_wrong(exercise: Exercise) -> bool:
    return not any(grade(exercise, wrong) for wrong in exercise.mistakes.values())
