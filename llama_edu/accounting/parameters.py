"""How many numbers a model learns (chapter 7)."""

from dataclasses import asdict, dataclass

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
    q_dim, kv_dim = args.n_heads * args.head_dim, args.n_kv_heads * args.head_dim
    attention = 2 * args.dim * (q_dim + kv_dim)  # q and o, k and v
    attention += args.qkv_bias * (q_dim + 2 * kv_dim) + args.out_bias * args.dim
    feed_forward = 3 * args.dim * args.ffn_dim + args.ffn_bias * (2 * args.ffn_dim + args.dim)
    block_norms = 2 * args.dim + args.qk_norm * 2 * args.head_dim
    table = args.vocab_size * args.dim
    return ParameterCount(
        embedding=table,
        attention=args.n_layers * attention,
        feed_forward=args.n_layers * feed_forward,
        norms=args.n_layers * block_norms + args.dim,
        head=0 if args.tie_embeddings else table,
    )
