"""A notebook as statements, and the least of them that gives some names their values.

Running a whole notebook would take a minute, and let one bad cell cost everything after it.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from llama_edu.classroom.cell_names import reads_and_writes
from llama_edu.classroom.cells import as_python

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_SURELY_SETS = (ast.Assign, *DEFINITIONS)
_ONLY_LOOK = {"print", "display", "check", "claim", "assert_close"}


@dataclass(frozen=True)
class Source:
    """A code cell, or a whole Python file."""

    name: str
    text: str
    is_lesson: bool = False  # as the course wrote it


@dataclass(frozen=True)
class Statement:
    source: Source
    node: ast.stmt
    text: str
    reads: set[str]
    sets: set[str]
    alters: set[str]  # as `x[0] = 1` and `x.append(1)` do; for a function, when it is called


class Program:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.statements: list[Statement] = []
        self.broken: list[tuple[Source, str]] = []  # each with what is wrong
        for source in sources:
            try:
                tree = ast.parse(as_python(source.text))
                self.statements += [_statement(source, node) for node in tree.body]
            except UNREADABLE as error:
                said = f"{getattr(error, 'msg', error)}, at line {getattr(error, 'lineno', 1)}"
                self.broken.append((source, said))
        modules = {
            (alias.asname or alias.name).partition(".")[0]
            for node in (inner for outer in self.statements for inner in ast.walk(outer.node))
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        self._stars = [n for n, s in enumerate(self.statements) if s.text.endswith("import *")]
        self._altered = [names - modules for names in _altered_by_each(self.statements)]

    def steps_for(
        self, names: Iterable[str], place: int, given: Iterable[str] = ()
    ) -> list[Statement]:
        """What to run, for the names to be as they are just before this place. The `given` names
        are there already."""
        turns: dict[int, float] = {}  # a statement's place -> its turn to run
        waiting, given = [(name, place, float(place)) for name in names], set(given)
        while waiting:
            name, before, turn = waiting.pop()
            for writer in [] if name in given else self._writers(name, before):
                if writer not in turns:
                    turns[writer] = writer if writer < before else turn - 0.001
                    statement = self.statements[writer]
                    # A function looks its names up when it is called, and not where it stands.
                    is_late = isinstance(statement.node, DEFINITIONS) or "lambda" in statement.text
                    moment = max(place, writer) if is_late else writer
                    waiting += [(read, moment, turns[writer]) for read in statement.reads]
        turns |= {n: n for n in self._stars}
        return [self.statements[n] for n in sorted(turns, key=lambda n: turns[n])]

    def _writers(self, name: str, before: int) -> Iterator[int]:
        """Back to one that surely sets it. If none does, the cells were run out of order."""
        is_set = False
        for place in reversed(range(before)):
            statement = self.statements[place]
            is_set = is_set or name in statement.sets
            if name in statement.sets or name in self._altered[place]:
                yield place
            if name in statement.sets and isinstance(statement.node, _SURELY_SETS):
                return
        later = [n for n in range(before, len(self.statements)) if name in self.statements[n].sets]
        yield from [] if is_set or self._stars else later[:1]


def _statement(source: Source, node: ast.stmt) -> Statement:
    text = ast.unparse(node)
    reads: set[str] = set()
    sets: set[str] = set()
    with suppress(SyntaxError):  # such as an `await`, which only a notebook allows there
        reads, sets = reads_and_writes(text)
    touched = {_root(part) for part in _touched(node, source.is_lesson)} & reads
    declared = {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}
    return Statement(source, node, text, reads, sets, touched | declared)


def _altered_by_each(statements: Sequence[Statement]) -> Iterator[set[str]]:
    """A statement that uses one of the notebook's functions alters what that function does."""
    effects: dict[str, set[str]] = {}
    for statement in statements:
        node, used = statement.node, statement.reads
        through_calls = set[str]().union(*(effects.get(name, ()) for name in used))
        if isinstance(node, DEFINITIONS):
            effects[node.name] = statement.alters | through_calls
            yield through_calls if node.decorator_list else set()
        else:
            yield set() if "check(" in statement.text else statement.alters | through_calls


def _touched(statement: ast.stmt, is_lesson: bool) -> Iterator[Any]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            yield getattr(call.func, "value", None)  # a method's object
            if not is_lesson and called_name(call) not in _ONLY_LOOK:
                yield from call.args[:1]  # as in nn.init.ones_(x)


def called_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _root(node: Any) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
