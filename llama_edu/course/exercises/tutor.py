"""check, hint and solution, and what they remember while the kernel runs."""

from collections import Counter
from typing import Any

from llama_edu.course.display import Prose, table
from llama_edu.course.exercises import catalogue  # noqa: F401 (it fills EXERCISES)
from llama_edu.course.exercises.exercise import EXERCISES, Exercise
from llama_edu.course.exercises.grading import grade
from llama_edu.course.exercises.result import Result
from llama_edu.errors import LlamaEduError, did_you_mean
from llama_edu.stages.catalogue import STAGES, Stage

# "attention" is an exercise, and "stage attention" a stage of my_llama.py.
TASKS: dict[str, Exercise | Stage] = {**EXERCISES, **{f"stage {id}": s for id, s in STAGES.items()}}
_latest: dict[str, Result] = {}
_hints_asked: Counter[str] = Counter()


def check(id: str, answer: Any) -> Result:
    """Judge a function or a number. A bad answer gives a result with a message, never an error."""
    return remember(id, grade(_find(id, EXERCISES, "exercise"), answer))


def remember(id: str, result: Result) -> Result:
    _latest[id] = result
    return result


def hint(id: str) -> Prose:
    """A nudge. Each further call says more."""
    hints = _find(id, TASKS, "exercise").hints
    _hints_asked[id] += 1
    given = hints[: _hints_asked[id]]
    lines = [f"**Hint {n} of {len(hints)}.** {text}" for n, text in enumerate(given, start=1)]
    more = (
        "Run this again for another." if len(given) < len(hints) else f'Next: `solution("{id}")`.'
    )
    return Prose("\n\n".join([*lines, more]))


def solution(id: str) -> Prose:
    """One right answer, with its reasoning."""
    task = _find(id, TASKS, "exercise")
    is_number = isinstance(task, Exercise) and not task.cases
    value = f"That is **{round(task.solution(), 3):,}**. " if is_number else ""
    return Prose(f"```python\n{task.code}\n```\n\n{value}{task.reasoning}")


def summary(chapter: int) -> Prose:
    """How the latest check of each of a chapter's exercises and stages went."""
    results = {id: _latest.get(id) for id, task in TASKS.items() if task.chapter == chapter}
    if not results:
        raise LlamaEduError(f"Chapter {chapter!r} has no exercises. Pass a chapter's number.")

    def status(result: Result | None) -> str:
        if result is None or not result.attempted:
            return "○ not attempted"
        return "✓ passed" if result.passed else "✗ not yet"

    score = f"{sum(map(bool, results.values()))} of {len(results)} passed"
    return table(
        [f"Chapter {chapter}", score], [(f"`{id}`", status(r)) for id, r in results.items()]
    )


def find_stage(id: str) -> Stage:
    return _find(id, STAGES, "stage")


def _find(id: str, among: dict[str, Any], kind: str) -> Any:
    if not isinstance(id, str) or id not in among:
        raise LlamaEduError(f"There is no {kind} {id!r}.{did_you_mean(id, among, cutoff=0)}")
    return among[id]
