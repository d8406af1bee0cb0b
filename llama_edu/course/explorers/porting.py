"""Explorers for chapter 9."""

import html
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import ipywidgets as widgets
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from torch import Tensor, nn

from llama_edu import lab
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer, in_sight, view_of
from llama_edu.course.figures import porting
from llama_edu.lab.compare import TOLERANCE, relative_error
from llama_edu.model.attention import Attend
from llama_edu.model.rope import rotate

STEPS = [
    "attention_norm", "attention.rope.q", "attention.rope.k", "attention.attend", "attention",
    "ffn_norm", "ffn",
]  # fmt: skip


def _tiled(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    copies = (1, 1, q.shape[2] // k.shape[2], 1)
    return Attend()(q, k.repeat(copies), v.repeat(copies), mask)


def _gelu_ffn(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return (nn.functional.gelu(x @ gate.T) * (x @ up.T)) @ down.T


BUGS: dict[str, dict[str, Any]] = {
    "backwards": {"rotate": lambda x, table: rotate(x, table.conj())},
    "tiled": {"attention": _tiled},
    "gelu": {"swiglu": _gelu_ffn},
    "eps": {"norm": lambda x, w, eps: nn.functional.rms_norm(x, w.shape, w, 1e-3)},
    "none": {},
}
_LABELS = {
    "backwards": "RoPE turns backwards",
    "tiled": "KV heads tiled",
    "gelu": "GELU for SiLU",
    "eps": "epsilon 1e-3",
    "none": "none",
}


def find_the_bug(chapter: Chapter) -> Explorer:
    model, n_layers = chapter.model, chapter.model.args.n_layers
    live = porting.error_map(STEPS, n_layers, TOLERANCE)
    tokens = chapter.tokens("Once upon a time, there was")
    patterns = {f"layers.*.{step.removesuffix('.q').removesuffix('.k')}" for step in STEPS}
    reference = lab.trace(model, tokens, *patterns)

    def update(bug: str, first: int) -> str:
        with lab.swap(model, layers=range(first, n_layers), **BUGS[bug]):
            port = lab.trace(model, tokens, *patterns)
        names = [[f"layers.{layer}.{step}" for step in STEPS] for layer in range(n_layers)]
        live([[relative_error(port[name], reference[name]) for name in row] for row in names])
        return "" if chapter.is_smollm2 else controls.OTHER_MODEL

    settings = {
        "bug": controls.menu("bug", _LABELS),
        "first": controls.slider("from layer", n_layers // 3, 0, n_layers - 1),
    }
    return Explorer(live, update, settings, reruns_model=list(settings))


class SourceViewer:
    """Two implementations side by side, read from the live objects. Unlike an Explorer it leaves
    nothing in the saved notebook, because one side is another project's code."""

    def __init__(self, pairs: Mapping[str, tuple[Callable[..., Any], Callable[..., Any]]]) -> None:
        self._pairs = pairs
        self.part, self.page = controls.menu("part", controls.names(pairs)), widgets.HTML()
        self.part.observe(self._show, names="value")
        self.widget = in_sight(self.part, self.page)
        self._show()

    def _show(self, change: object = None) -> None:
        panes = "".join(map(_pane, self._pairs[self.part.value]))
        look = "display: flex; gap: 1em; background: white; color: black; padding: 0.5em"
        self.page.value = f'<div class="mathjax_ignore" style="{look}">{panes}</div>'

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return {
            **view_of(self.widget),
            "text/plain": f"<Run this cell to compare the source of: {', '.join(self._pairs)}>",
        }


@cache
def _pane(item: Callable[..., Any]) -> str:
    # A theme colours every <pre> itself, so the pane's own colour would not reach the code.
    look = "font-size: 12px; line-height: 1.3; color: black; background: white"
    formatter = HtmlFormatter(noclasses=True, nobackground=True, prestyles=look)
    code = highlight(inspect.getsource(item), PythonLexer(), formatter)
    title = html.escape(f"{item.__module__.split('.')[0]}: {item.__qualname__}")
    box = "flex: 1; min-width: 0; max-height: 380px; overflow: auto"
    return f'<div style="{box}"><b>{title}</b>{code}</div>'
