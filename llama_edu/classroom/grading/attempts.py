"""Where a student's answers are, and the least of their notebook that each one needs.

Running a whole notebook would take a minute, and let one bad cell cost every answer. So an answer
brings along only the statements that set the names that it uses, and those that they use.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from llama_edu.classroom.cell_names import reads_and_writes
from llama_edu.classroom.cells import as_python

_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OUR_ANSWERS = re.compile(
    r"\b(course\.exercises|llama_edu\.stages|EXERCISES|TASKS)\b|\bsolution\('"
)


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
    reads: set[str]
    sets: set[str]
    text: str
    alters: set[str]  # as `x[0] = 1` and `x.append(1)` do


@dataclass(frozen=True)
class Attempt:
    steps: Sequence[Statement] = ()
    answer: str = "None"  # an expression
    problem: str | None = None  # why it is not worth running


class Program:
    """One notebook or file."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.statements: list[Statement] = []
        self._broken: list[tuple[Source, str]] = []
        for source in sources:
            try:
                tree = ast.parse(as_python(source.text))
                self.statements += [_statement(source, node) for node in tree.body]
            except _UNREADABLE as error:
                said = f"{getattr(error, 'msg', error)}, at line {getattr(error, 'lineno', 1)}"
                self._broken.append((source, said))
        self._modules = {
            (alias.asname or alias.name).partition(".")[0]
            for node in (inner for outer in self.statements for inner in ast.walk(outer.node))
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }

    def attempts(self, id: str) -> list[Attempt]:
        """Each `check` of this exercise and each definition of its name, the last first. A check
        of something with another name may be an experiment, so those come after."""
        found: list[Attempt] = []
        for place, statement in enumerate(self.statements):
            answers = [answer for name, answer in _checks(statement.node) if name == id]
            if not answers and id in statement.sets and not statement.source.is_lesson:
                answers = [id]
            found += [self._attempt(place, answer) for answer in answers]
        found.sort(key=lambda attempt: attempt.answer == id)
        found.reverse()
        sign = re.compile(rf"""^\s*(def {id}\b|{id}\s*=)|check\(\s*["']{id}["']""", re.MULTILINE)
        for source, said in self._broken:
            if sign.search(source.text):
                found.append(Attempt(problem=f"Python can't read {source.name}: {said}."))
        return [attempt for n, attempt in enumerate(found) if attempt not in found[:n]]

    def _attempt(self, place: int, answer: str) -> Attempt:
        needed: dict[int, float] = {}  # each statement's place -> its turn to run
        waiting = [(name, place + 1, place + 1.0) for name in reads_and_writes(answer)[0]]
        while waiting:
            name, before, turn = waiting.pop()
            for writer in self._writers(name, before):
                if writer not in needed:
                    needed[writer] = writer if writer < before else turn - 0.001
                    statement = self.statements[writer]
                    # A function looks its names up when it is called, and not where it stands.
                    is_late = isinstance(statement.node, _DEFINITIONS) or "lambda" in statement.text
                    moment = max(place + 1, writer) if is_late else writer
                    waiting += [(read, moment, needed[writer]) for read in statement.reads]
        needed |= {n: n for n, s in enumerate(self.statements) if s.text.endswith("import *")}
        steps = [self.statements[n] for n in sorted(needed, key=lambda n: needed[n])]
        if any(map(_OUR_ANSWERS.search, [answer, *(step.text for step in steps)])):
            return Attempt((), answer, "It reaches into the course's own solutions or checker.")
        return Attempt(steps, answer)

    def _writers(self, name: str, before: int) -> Iterator[int]:
        """Back to one that surely sets it. If none does, the cells were run out of order."""
        is_found = False
        for place in reversed(range(before)):
            statement = self.statements[place]
            if name in statement.sets or name in statement.alters - self._modules:
                is_found = is_found or name in statement.sets
                yield place
                if name in statement.sets and isinstance(
                    statement.node, (ast.Assign, *_DEFINITIONS)
                ):
                    return
        later = [n for n in range(before, len(self.statements)) if name in self.statements[n].sets]
        yield from [] if is_found else later[:1]


def _statement(source: Source, node: ast.stmt) -> Statement:
    reads: set[str] = set()
    sets: set[str] = set()
    with suppress(SyntaxError):  # such as an `await`, which only a notebook allows there
        reads, sets = reads_and_writes(ast.unparse(node))
    altered = [] if isinstance(node, _DEFINITIONS) else list(_altered(node))
    return Statement(
        source, node, reads, sets, ast.unparse(node), {name for name in map(_root, altered) if name}
    )


def _altered(statement: ast.stmt) -> Iterator[Any]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield getattr(node.value.func, "value", None)  # a method's object


def _root(node: Any) -> str | None:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _checks(statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """The id and the answer of each call of `check`. The call itself is never made."""
    for node in [] if isinstance(statement, _DEFINITIONS) else ast.walk(statement):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "check":
            match [*node.args, *(word.value for word in node.keywords)]:
                case [ast.Constant(value=str(id)), answer] if not isinstance(answer, ast.Starred):
                    yield id, ast.unparse(answer)
