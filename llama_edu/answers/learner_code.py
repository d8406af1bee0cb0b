"""Reading a learner's function: is it still blank, and which of its lines is at fault?"""

import ast
import dis
import inspect
import linecache
import sys
import textwrap
import traceback
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from torch import Tensor

from llama_edu.answers.errors import explain
from llama_edu.answers.running import Case, call, first_changed

_NO_WORK = {"RESUME", "NOP", "LOAD_CONST", "RETURN_CONST", "RETURN_VALUE"}
_PACKAGE = str(Path(__file__).parents[1])


def is_blank(answer: object) -> bool:
    """`...`, or a function whose body is only `...`, `pass` or a docstring."""
    if not inspect.isfunction(answer):
        return answer is ...
    steps = list(dis.get_instructions(answer))
    constants = [step.argval for step in steps if "CONST" in step.opname]
    if any(step.opname not in _NO_WORK for step in steps) or {*constants} - {None, ...}:
        return False
    # `return None` compiles as a blank does, but is an attempt.
    says_return = "Return(" in _body(answer) or answer.__name__ == "<lambda>"
    return ... in constants or not says_return


def is_same_code(answer: object, starter: Callable[..., Any] | None) -> bool:
    return starter is not None and inspect.isfunction(answer) and _body(answer) == _body(starter)


def _body(function: Callable[..., Any]) -> str:
    """Its statements, without comments or layout; "" if its source can't be read."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        return ""
    return (
        "".join(map(ast.dump, definition.body)) if isinstance(definition, ast.FunctionDef) else ""
    )


def describe_error(error: BaseException) -> str:
    """The exception, with the deepest line of its traceback that is not in a library."""
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_PACKAGE, str(Path(inspect.__file__).parent)))
        and not {"site-packages", "dist-packages"} & set(Path(frame.filename).parts)
    ]
    line = _quote(own[-1].filename, own[-1].lineno, own[-1].name) if own else ""
    return explain(error) + line


def line_at_fault(function: Callable[..., Any], case: Case, *, find_nan: bool = False) -> str:
    """Run it again, line by line: the line that changes an input or makes a NaN, else the last."""
    code = _code_of(function)
    if code is None:
        return ""
    last: int | None = None
    culprit: int | None = None

    def watched(*arguments: Any) -> None:
        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal last, culprit
            if frame.f_code is not code:
                return None
            tensors = (v for v in frame.f_locals.values() if isinstance(v, Tensor))
            has_nan = find_nan and any(t.isnan().any() or t.isposinf().any() for t in tensors)
            if culprit is None and (has_nan or first_changed(case, arguments) is not None):
                culprit = last
            last = frame.f_lineno
            return on_line

        debugger = sys.gettrace()
        sys.settrace(on_line)
        try:
            function(*arguments)
        finally:
            sys.settrace(debugger)

    call(watched, case)
    return _quote(code.co_filename, culprit or last, code.co_name)


def _code_of(function: Any) -> CodeType | None:
    function = inspect.unwrap(getattr(function, "func", function))  # partial, then decorators
    code = getattr(getattr(function, "forward", function), "__code__", None)
    return code if isinstance(code, CodeType) else None


def _quote(filename: str, number: int | None, name: str) -> str:
    if number is None:
        return ""
    text = linecache.getline(filename, number).strip()
    return f"\n\n    line {number}, in {name}" + (f":  {text}" if text else "")
