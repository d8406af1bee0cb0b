"""A verdict that shows itself in a notebook."""

import base64
import html
import re
from dataclasses import dataclass

from llama_edu.course import notes
from llama_edu.course.figures import style


@dataclass(frozen=True, repr=False)
class Result:
    passed: bool
    message: str
    attempted: bool = True
    figure: style.CourseFigure | None = None
    link: str | None = None  # a file beside the notebook, which a click opens
    mistake: str = ""  # this and the next are as in answers.problem.Problem
    trouble: str = ""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        notes.was_shown(self)
        return f"{self._badge()[0]} {self.message}"

    def _badge(self) -> tuple[str, str]:
        if self.passed:
            return "✓", style.V
        return ("✗", style.BAD) if self.attempted else ("○", style.GREY)

    def _repr_html_(self) -> str:
        """Indented paragraphs are code or numbers, and keep their alignment."""
        parts = []
        for paragraph in html.escape(repr(self)).split("\n\n"):
            if paragraph.startswith(" "):
                parts.append(f'<pre style="margin: 0.5em 0">{paragraph}</pre>')
            else:
                text = re.sub(r"`([^`]+)`", r"<code>\1</code>", paragraph)
                parts.append(f'<p style="margin: 0.4em 0">{text}</p>')
        if self.link is not None:
            parts.append(f'<p class="own-file"><a href="{self.link}">Open {self.link}</a></p>')
        if self.figure is not None:
            png = base64.b64encode(self.figure._repr_png_()).decode("ascii")
            label = html.escape(str(self.figure.get_label()))
            parts.append(
                f'<img alt="{label}" style="max-width:100%" src="data:image/png;base64,{png}">'
            )
        edge = f"border-left: 5px solid {self._badge()[1]}; padding: 0.1em 0.8em"
        return f'<div class="mathjax_ignore" style="{edge}">{"".join(parts)}</div>'
