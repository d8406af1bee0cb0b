"""How many numbers a model learns (chapter 7)."""

from dataclasses import asdict, dataclass

from llama_edu.accounting.parts import sizes
from llama_edu.errors import require_args
from llama_edu.model.args import ModelArgs


@dataclass(frozen=True, kw_only=True)
class ParameterCount:
    """Parameters by part, summed over all layers. Biases count with their matrix."""

    embedding: int
    attention: int
    feed_forward: int
    norms: int
    head: int  # 0 when tied to the embedding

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
    )
