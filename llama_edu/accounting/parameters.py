"""How many numbers a model learns (chapter 7)."""

from dataclasses import InitVar, asdict, dataclass
from functools import partial
from typing import Any

from llama_edu.accounting.parts import sizes
from llama_edu.errors import require_args
from llama_edu.model.args import ModelArgs


class _KnowsWhatIsIdle:
    """In a slot, as programs count on vars() of a count being the parts that add up to it."""

    __slots__ = ("_idle",)
    _idle: int


@dataclass(frozen=True, kw_only=True)
class ParameterCount(_KnowsWhatIsIdle):
    """Parameters by part, summed over all layers. Biases count with their matrix."""

    embedding: int
    attention: int
    feed_forward: int
    norms: int
    head: int  # 0 when tied to the embedding
    idle: InitVar[int] = 0

    def __post_init__(self, idle: int) -> None:
        object.__setattr__(self, "_idle", idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ParameterCount, **vars(self), idle=self._idle), ()

    @property
    def active(self) -> int:
        """What one token uses: all but the experts that it is not sent to."""
        return self.total - self._idle

    @property
    def total(self) -> int:
        return sum(asdict(self).values())


def count_parameters(args: ModelArgs) -> ParameterCount:
    require_args(args)
    attention, ffn = sizes(args)
    table = args.vocab_size * args.dim
    return ParameterCount(
        embedding=table,
        attention=sum(size.matrices + size.biases for size in attention),
        feed_forward=sum(size.matrices + size.biases for size in ffn),
        # One before each sublayer, any inside it, and the final one.
        norms=sum(args.dim + size.norms for size in attention + ffn) + args.dim,
        head=0 if args.tie_embeddings else table,
        idle=sum(size.idle_matrices + size.idle_biases for size in ffn),
    )
