"""What a quiz question is made of."""

import inspect
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llama_edu.errors import LlamaEduError, require_int
from llama_edu.model.args import ModelArgs

Pick = Callable[..., Any]  # pick(a, b, c) is one of them
Asked = tuple[str, float]  # plain text, so that it can go into Moodle as it is; and the answer
Writer = Callable[[Pick], Asked]
WRITERS: dict[int, list[Writer]] = defaultdict(list)


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    answer: float
    reasoning: str

    @property
    def margin(self) -> float:
        """A count must be exact. Anything else may be off by 1%, which three digits never are."""
        return 0 if isinstance(self.answer, int) else max(0.01 * abs(self.answer), 1e-6)

    @property
    def shown_answer(self) -> str:
        return f"{self.answer:,}" if isinstance(self.answer, int) else f"{self.answer:,.5g}"


def question(chapter: int) -> Callable[[Writer], Writer]:
    """The function's name is the id, and its docstring the reasoning."""

    def register(writer: Writer) -> Writer:
        WRITERS[chapter].append(writer)
        return writer

    return register


def questions(chapter: int, seed: int) -> list[Question]:
    require_int("seed", seed, minimum=0)
    if not isinstance(chapter, int) or chapter not in WRITERS:
        raise LlamaEduError(f"Chapter {chapter!r} has no quiz. Give 1 to {max(WRITERS)}.")
    return [_write(writer, seed) for writer in WRITERS[chapter]]


def _write(writer: Writer, seed: int) -> Question:
    chance = random.Random(
        f"{writer.__name__} {seed}"
    )  # random() alone is the same in every Python
    text, answer = writer(lambda *options: options[int(chance.random() * len(options))])
    return Question(writer.__name__, text, answer, " ".join((inspect.getdoc(writer) or "").split()))


def llama(**sizes: Any) -> ModelArgs:
    """For a question that gives only some of a model's sizes."""
    return ModelArgs(vocab_size=1, dim=64, n_layers=1, n_heads=1).replace(**sizes)
