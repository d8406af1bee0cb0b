"""Messages -> one text, by a checkpoint's own template. That is a program, so it is sandboxed."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError

from llama_edu.errors import LlamaEduError

Messages = Sequence[Mapping[str, str]]
ROLES = ("system", "user", "assistant", "tool")
MAX_ADDED = 2**20  # characters that a template may add to the messages
MAX_CALLS = 10**6  # and steps through a `range`, for one text
# Ours, for a model that has none. It needs no special token but the one that ends a text.
PLAIN = """{{ bos_token }}
{%- for message in messages %}
{{- message.role | capitalize }}: {{ message.content }}
{{- eos_token if message.role == 'assistant' and eos_token else '\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}Assistant:{% endif %}"""


def check_messages(messages: Any) -> None:
    example = '[{"role": "user", "content": "Hello"}]'
    if not isinstance(messages, list | tuple) or not messages:
        raise LlamaEduError(f"messages must be a list of one or more, such as {example}.")
    for number, message in enumerate(messages):
        if not isinstance(message, Mapping) or not isinstance(message.get("content"), str):
            raise LlamaEduError(f"Message {number} has no text as its content. Write {example}.")
        if message.get("role") not in ROLES:
            raise LlamaEduError(
                f"Message {number} has the role {message.get('role')!r}, but must have one of "
                f"{', '.join(ROLES)}."
            )


def render(template: str, messages: Messages, for_reply: bool, names: Mapping[str, str]) -> str:
    """With `for_reply`, it ends by opening the assistant's turn. `names` has bos_token etc."""
    room, pieces = MAX_ADDED + 4 * sum(len(m["content"]) + 64 for m in messages), []
    given = {"messages": messages, "add_generation_prompt": for_reply, "tools": None}
    try:
        for piece in _compiled(template).generate(**names, **given, range=_Ranges()):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                raise SecurityError("it writes without end")
    except LlamaEduError:
        raise
    except Exception as error:  # a template can raise whatever Python can
        raise LlamaEduError(
            f"This model's chat template can't be run ({type(error).__name__}: {error}). Take "
            "tokenizer_config.json or chat_template.jinja from the model's own release."
        ) from None
    return "".join(pieces)


class _Ranges:
    def __init__(self) -> None:
        self._left = MAX_CALLS

    def __call__(self, *bounds: int) -> range:
        self._left -= len(range(*bounds))
        if self._left < 0:
            raise SecurityError("it loops without end")
        return range(*bounds)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        sizes = [abs(v) if isinstance(v, int | float) else len(v) for v in (left, right)]
        if operator == "**" or sizes[0] * sizes[1] > MAX_ADDED:
            raise SecurityError("it makes a huge value")
        return left * right


@lru_cache(maxsize=8)
def _compiled(template: str) -> jinja2.Template:
    """With the settings and helpers that transformers gives a template."""
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    sandbox.filters["tojson"] = lambda value, **style: json.dumps(
        value, **{"ensure_ascii": False} | style
    )
    sandbox.globals["raise_exception"] = _refuse
    sandbox.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
    # {% generation %} only marks the assistant's text, and we find that in another way.
    marks = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})")
    return sandbox.from_string(marks.sub(r"\1with", template))


def _refuse(reason: str) -> NoReturn:
    raise LlamaEduError(f"This model's chat template refuses these messages: {reason}")
