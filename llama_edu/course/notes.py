"""Things that are shown when a cell has finished, below whatever it showed itself."""

import html
from dataclasses import dataclass
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from llama_edu.course.figures import style
from llama_edu_hooks import BROKEN_CLAIM

_waiting: list[object] = []


@dataclass(frozen=True, repr=False)
class Note:
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        edge = f"border-left: 5px solid {style.SKY}; padding: 0.4em 0.8em"
        return f'<div class="mathjax_ignore" style="{edge}">{html.escape(self.text)}</div>'


def claim(holds: Any, what: str) -> None:
    """Check something that the text says about its own input, and that an edit may change.
    `what` completes "the text says that ...". The tests fail on the note; a learner reads on."""
    if not holds:
        _say(
            f"{BROKEN_CLAIM} that {what}. In this run that does not hold. If you changed "
            "something, that is to be expected: trust the output, and read on."
        )


def note(text: str) -> None:
    _say(f"Note: {text}")


def _say(text: str) -> None:
    if not show_later(Note(text)):
        print(text)


def show_later(item: object) -> bool:
    """False outside a notebook, where there is no later."""
    shell = get_ipython()
    if shell is None:
        return False
    if _show_waiting not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _show_waiting)
    _waiting.append(item)
    return True


def was_shown(item: object) -> None:
    _waiting[:] = [other for other in _waiting if other is not item]


def _show_waiting(result: object) -> None:
    while _waiting:
        display(_waiting.pop(0))
