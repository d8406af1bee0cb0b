"""What is wrong with an answer: words for the learner, and ids for the code that sorts answers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

MARKS = {"passed": "✓", "failed": "✗", "not attempted": "○"}  # by status, as --json spells it
# What can go wrong beyond a wrong result, in the words of a teacher's reports.
TROUBLES = {
    "timeout": "It was still running, and was stopped.",
    "memory": "It took too much memory, and was stopped.",
    "exited": "It ended Python itself.",
    "raised": "It raised an error.",
    "syntax": "Python can't read it.",
    "shortcut": "It calls a ready-made version.",
    "copied": "It reaches into the course's own solutions.",
    "tampered": "It changes the checker.",
    "unchecked": "It could not be checked.",
}
# An id -> the diagnosis that a learner is given, and what makes that mistake.
Mistakes = Mapping[str, tuple[str, Any]]


class Problem(NamedTuple):
    message: str
    mistake: str = ""  # the id of the known mistake that it matches
    trouble: str = ""  # a key of TROUBLES
