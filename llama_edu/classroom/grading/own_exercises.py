"""A teacher's own exercises, from one file."""

from pathlib import Path

from llama_edu.course.exercises.exercise import EXERCISES, Exercise
from llama_edu.course.exercises.grading import grade
from llama_edu.errors import LlamaEduError
from llama_edu.stages import versions
from llama_edu.stages.judging import describe_error

_COLUMNS = {"student", "total", "notes"}


def load(source: str, name: str) -> dict[str, Exercise]:
    """They are kept out of the course's own catalogue."""
    ours = set(EXERCISES)
    try:
        versions.as_module(source, Path(name))
    except Exception as error:
        raise LlamaEduError(f"{name} can't be run. {describe_error(error, name, source)}") from None
    finally:
        own = {id: EXERCISES.pop(id) for id in list(EXERCISES) if id not in ours}
    return own


def require_sound(own: dict[str, Exercise], name: str, seed: int) -> None:
    """A fault in an exercise would otherwise show as a whole class getting it wrong."""
    if not own:
        raise LlamaEduError(f"{name} has no function with @course.exercise. See docs/grading.md.")
    for id, exercise in own.items():
        if id in _COLUMNS:
            raise LlamaEduError(f"grades.csv has a column {id} of its own. Rename it in {name}.")
        try:
            right = grade(
                exercise, exercise.solution if exercise.cases else exercise.solution(), seed
            )
            passing = [
                d for d, (_, wrong) in exercise.mistakes.items() if grade(exercise, wrong, seed)
            ]
        except Exception as error:
            raise LlamaEduError(
                f"In {name}, {id} can't be checked ({type(error).__name__}: {error}). `cases` must "
                "give tuples of arguments. Without it, the function takes none and gives a number."
            ) from None
        if not right:
            raise LlamaEduError(f"In {name}, a solution fails its own check. {right.message}")
        if passing:
            raise LlamaEduError(
                f"In {name}, {id}'s mistake {passing[0]!r} passes. Add a case for it."
            )
