"""The arithmetic of a forward pass (chapter 7)."""

from dataclasses import dataclass

from llama_edu.accounting.parts import sizes
from llama_edu.errors import require_args, require_int
from llama_edu.model.args import ModelArgs


@dataclass(frozen=True, kw_only=True)
class FlopCount:
    """Matrix products only, at two FLOPs (a multiply and an add) per term."""

    projections: int  # q, k, v and o
    attention: int  # queries times keys, and weights times values
    feed_forward: int
    head: int

    @property
    def total(self) -> int:
        return self.projections + self.attention + self.feed_forward + self.head


def count_flops(args: ModelArgs, seq_len: int = 1, *, cached: int = 0) -> FlopCount:
    """One sequence of `seq_len` new tokens after `cached` earlier ones.

    Scores that a mask or a window then hides are counted, because the model computes them.
    """
    require_args(args)
    require_int("seq_len", seq_len)
    require_int("cached", cached, minimum=0)
    attention, ffn = sizes(args)
    return FlopCount(
        projections=2 * seq_len * sum(size.matrices for size in attention),
        attention=2 * seq_len * (cached + seq_len) * sum(size.per_key for size in attention),
        feed_forward=2 * seq_len * sum(size.matrices - size.idle_matrices for size in ffn),
        head=2 * seq_len * args.dim * args.vocab_size,
    )
