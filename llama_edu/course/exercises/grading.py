"""From an answer to a verdict: right, a known mistake, or the smallest input on which it fails."""

import inspect
import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from llama_edu.answers import comparing, learner_code
from llama_edu.answers.errors import trouble_of
from llama_edu.answers.running import Case, Outcome, call, undisturbed
from llama_edu.answers.shortcuts import Shortcut, forbidding
from llama_edu.course import figures
from llama_edu.course.exercises.exercise import Draw, Exercise
from llama_edu.course.exercises.result import Result
from llama_edu.course.figures.style import CourseFigure


def grade(exercise: Exercise, answer: Any, seed: int = 0) -> Result:
    """The random inputs of any `seed` but 0 are ones that the learner has not seen."""
    if answer is None:
        return _not_attempted(exercise, "the answer is None")
    if learner_code.is_blank(answer):
        return _not_attempted(exercise, "put your answer in the place of `...`")
    if learner_code.is_same_code(answer, exercise.starter):
        return _not_attempted(exercise, "the code is as it was given, bug and all")
    if exercise.cases is None:
        return _grade_number(exercise, answer)
    with undisturbed(), exercise.context():
        return _grade_function(exercise, answer, list(exercise.cases(Draw(seed))))


def _not_attempted(exercise: Exercise, why: str) -> Result:
    message = f'{exercise.id}: not attempted ({why}). For a nudge, run `hint("{exercise.id}")`.'
    return Result(False, message, attempted=False)


def _wrong(exercise: Exercise, text: str, figure: Any = None, **ids: Any) -> Result:
    return Result(False, f"{exercise.id}: not yet. {text}", figure=figure, **ids)


def _grade_number(exercise: Exercise, answer: Any) -> Result:
    number, expected = comparing.as_number(answer), exercise.solution()
    if number is None:
        kind = comparing.kind_of(answer)
        return _wrong(exercise, f"The answer has the wrong type: {kind}, and not one number.")
    if not math.isfinite(number):
        return _wrong(exercise, "The answer is NaN or infinite. Look for a division by zero.")

    def equals(value: float) -> bool:
        if isinstance(value, int) and isinstance(expected, int):
            return number == value
        return abs(number - value) <= exercise.tolerance * abs(value)

    if equals(expected):
        return Result(True, f"{exercise.id}: passed. {number:,} is right.")
    for id, (diagnosis, value) in exercise.mistakes.items():
        if equals(value):
            return _wrong(exercise, diagnosis, mistake=id)
    direction = "high" if number > expected else "low"
    if abs(number - expected) < 0.02 * abs(expected):
        cause = "Check the small parts." if isinstance(expected, int) else "Did you round early?"
        return _wrong(exercise, f"{number:,} is close, but too {direction}. {cause}")
    return _wrong(exercise, f'{number:,} is too {direction}. Try `hint("{exercise.id}")`.')


def _grade_function(exercise: Exercise, answer: Any, cases: list[Case]) -> Result:
    wanted = f"`{exercise.id}({', '.join(exercise.parameters)})`"
    if not callable(answer):
        kind = comparing.kind_of(answer)
        return _wrong(exercise, f"That is {kind}. Pass the function {wanted} itself, uncalled.")
    if inspect.isclass(answer):
        return _wrong(exercise, f"That is a class. Pass something that is called as {wanted}.")
    if not _accepts(answer, cases[0]):
        return _wrong(exercise, f"Your function must take these arguments: {wanted}.")
    expected = [_run(exercise, exercise.solution, case).value for case in cases]
    # The learner's own prints show once, for the smallest input.
    outcomes = []
    for index, case in enumerate(cases):
        with forbidding(exercise.forbids):
            outcomes.append(_run(exercise, answer, case, quiet=index > 0))
        if isinstance(error := outcomes[-1].error, Shortcut):
            return _wrong(exercise, learner_code.describe_error(error), trouble="shortcut")
    failed = [i for i, want in enumerate(expected) if not _agrees(exercise, outcomes[i], want)]
    if not failed:
        return Result(True, f"{exercise.id}: passed, on all {len(cases)} inputs.")
    first = failed[0]
    if isinstance(outcomes[first].error, NotImplementedError) and not str(outcomes[first].error):
        return _not_attempted(exercise, "it raises NotImplementedError")
    got, mistake = outcomes[first], _known_mistake(exercise, cases, outcomes, first)
    result = _explain(
        exercise, answer, cases[first], got, expected[first], _diagnosis(exercise, mistake)
    )
    return replace(result, mistake=mistake, trouble=trouble_of(got.error) if got.error else "")


def _run(exercise: Exercise, function: Any, case: Case, quiet: bool = True) -> Outcome:
    driven = partial(exercise.drive, function) if exercise.drive else function
    return call(driven, case, quiet=quiet)


def _accepts(function: Any, case: Case) -> bool:
    try:
        inspect.signature(function).bind(*case)
    except TypeError:
        return False
    except ValueError:  # a built-in with no signature: find out by calling it
        pass
    return True


def _agrees(exercise: Exercise, outcome: Outcome, expected: Any) -> bool:
    if outcome.error is not None or outcome.changed is not None:
        return False
    return comparing.agree(outcome.value, expected, exercise.tolerance)


def _known_mistake(
    exercise: Exercise, cases: list[Case], outcomes: list[Outcome], first: int
) -> str:
    """The mistake that behaves as the answer does on every input. Failing that, on every input
    but the float16 ones, where a second mistake often hides the first."""
    if outcomes[first].changed is not None:
        return ""
    is_half = [any(getattr(item, "dtype", None) == torch.float16 for item in c) for c in cases]
    everywhere = list(range(len(cases)))
    in_float32 = [i for i in everywhere if not is_half[i] or i == first]

    always_raises = all(outcome.error is not None for outcome in outcomes)

    def behaves_like(mistake: Any, index: int) -> bool:
        theirs, error = _run(exercise, mistake, cases[index]), outcomes[index].error
        if theirs.error is not None:
            # Which inputs raise is a fingerprint. If all do, only the words can tell.
            same_words = str(error) == str(theirs.error)
            return type(error) is type(theirs.error) and (same_words or not always_raises)
        return _agrees(exercise, outcomes[index], theirs.value)

    for indices in (everywhere, in_float32):
        for id, (_, wrong) in exercise.mistakes.items():
            if all(behaves_like(wrong, index) for index in [first, *indices]):
                return id
    return ""


def _diagnosis(exercise: Exercise, mistake: str) -> str | None:
    if not mistake:
        return None
    diagnosis, wrong = exercise.mistakes[mistake]
    return f"Your edit leaves the bug in. {diagnosis}" if wrong is exercise.starter else diagnosis


def _explain(
    exercise: Exercise, answer: Any, case: Case, got: Outcome, expected: Any, diagnosis: str | None
) -> Result:
    given = "\n\nThe smallest input on which it fails:\n\n"
    given += comparing.describe_input(exercise.parameters, case)
    if got.error is not None:
        said = learner_code.describe_error(got.error)
        return _wrong(exercise, (f"{diagnosis} {said}" if diagnosis else said) + given)

    def line(find_nan: bool = False) -> str:
        return "" if exercise.drive else learner_code.line_at_fault(answer, case, find_nan=find_nan)

    if got.changed is not None:
        name = exercise.parameters[got.changed]
        text = f"It changed its input `{name}`, which the caller still needs. " + (
            "`*=`, `x[...] =` and methods that end in `_` work in place: make a new tensor."
            if isinstance(case[got.changed], Tensor)
            else "Work on a copy of it, and of anything inside it that you change."
        )
        return _wrong(exercise, text + line())
    if form := comparing.wrong_form(got.value, expected):
        text = f"{diagnosis} {form}" if diagnosis else form
        return _wrong(exercise, text + line() + given)
    if exercise.drive and exercise.drive.__doc__:
        given += f"\n\n{inspect.getdoc(exercise.drive)}"
    given += "\n\n" + comparing.side_by_side(got.value, expected, exercise.tolerance)
    if comparing.is_not_finite(got.value, expected):
        cause = diagnosis or "Look for 0/0, the root or log of a negative number, or an overflow."
        return _wrong(exercise, f"The result is NaN or infinite. {cause}{line(True)}{given}")
    text = diagnosis or "The values are off, in a way that matches no mistake I know."
    return _wrong(exercise, text + given, None if diagnosis else _picture(got.value, expected))


def _picture(actual: Any, expected: Any) -> CourseFigure | None:
    if not isinstance(expected, Tensor) or expected.ndim < 2 or expected.numel() < 4:
        return None
    want, got = (t.detach().cpu().double().flatten(0, -2) for t in (expected, actual))
    return figures.heatmaps(
        {"expected": want, "yours": got, "yours − expected": (got - want).nan_to_num(0, math.inf)},
        xlabel="last axis",
        ylabel="the other axes, flattened" if expected.ndim > 2 else "first axis",
        unit="value",
    )
