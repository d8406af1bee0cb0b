"""check, hint and solution, and the summary of how they went."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from llama_edu.course import notes, progress
from llama_edu.course.display import Prose, table
from llama_edu.course.exercises import catalogue  # noqa: F401 (it fills EXERCISES)
from llama_edu.course.exercises.exercise import EXERCISES, Exercise
from llama_edu.course.exercises.grading import grade
from llama_edu.course.exercises.result import Result
from llama_edu.errors import LlamaEduError, did_you_mean
from llama_edu.stages.catalogue import STAGES, Stage

# "attention" is an exercise, and "stage attention" a stage of my_llama.py.
TASKS: dict[str, Exercise | Stage] = {**EXERCISES, **{f"stage {id}": s for id, s in STAGES.items()}}
_STATUS = {True: "✓ passed", False: "✗ not yet", None: "○ not attempted"}
_hints_asked: Counter[str] = Counter()


def check(id: str, answer: Any) -> Result:
    """Judge a function or a number. A bad answer gives a result with a message, never an error."""
    return announce(id, grade(_find(id, EXERCISES, "exercise"), answer))


def announce(id: str, result: Result) -> Result:
    """A blank does not undo an earlier attempt, so running a fresh copy of a chapter is safe."""
    notes.show_later(result)  # unless the cell shows it by itself
    if result.attempted:
        progress.record(id, result.passed)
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


def summary(chapter: int | None = None) -> Prose:
    """How the latest attempt at each exercise and stage went, in one chapter or in all."""
    done, chapters = progress.read(), sorted({task.chapter for task in TASKS.values()})

    def ids_in(number: int) -> list[str]:
        return [id for id, task in TASKS.items() if task.chapter == number]

    def score(ids: Collection[str]) -> str:
        return f"{sum(done.get(id, False) for id in ids)} of {len(ids)} passed"

    def row(number: int) -> tuple[str, str, str, str]:
        ids = ids_in(number)
        marks = " ".join(_STATUS[done.get(id)][0] for id in ids)
        to_do = next((f"`{id}`" for id in ids if not done.get(id)), "")
        return f"Chapter {number}", score(ids), marks, to_do

    if chapter is None:
        return table(["The whole course", score(TASKS), "", "next"], map(row, chapters))
    if chapter not in chapters:
        raise LlamaEduError(f"Chapter {chapter!r} has no exercises. Pass a chapter's number.")
    rows = [(f"`{id}`", _STATUS[done.get(id)]) for id in ids_in(chapter)]
    rows.append(("The whole course: `course.summary()`", score(TASKS)))
    return table([f"Chapter {chapter}", score(ids_in(chapter))], rows)


def find_stage(id: str) -> Stage:
    return _find(id, STAGES, "stage")


def _find(id: str, among: dict[str, Any], kind: str) -> Any:
    if not isinstance(id, str) or id not in among:
        raise LlamaEduError(f"There is no {kind} {id!r}.{did_you_mean(id, among, cutoff=0)}")
    return among[id]
