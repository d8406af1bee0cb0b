"""What each sublayer of a block holds and does. The counts are sums of this."""

from dataclasses import dataclass

from llama_edu.model.args import ModelArgs
from llama_edu.model.attention import GroupedQueryAttention


@dataclass(frozen=True, kw_only=True)
class Size:
    """Of one sublayer, in numbers."""

    matrices: int
    biases: int = 0
    norms: int = 0  # inside it, and not the one before it
    per_key: int = 0  # terms that one query spends on one key and its value


def attention_size(args: ModelArgs, layer: int) -> Size:
    q_dim, kv_dim = args.n_heads * args.head_dim, args.n_kv_heads * args.head_dim
    return Size(
        matrices=2 * args.dim * (q_dim + kv_dim),  # q and o, k and v
        biases=(q_dim + 2 * kv_dim if args.qkv_bias else 0) + (args.dim if args.out_bias else 0),
        norms=2 * args.head_dim if args.qk_norm else 0,
        per_key=2 * q_dim,
    )


def ffn_size(args: ModelArgs, layer: int) -> Size:
    biases = 2 * args.ffn_dim + args.dim if args.ffn_bias else 0
    return Size(matrices=3 * args.dim * args.ffn_dim, biases=biases)


def sizes(args: ModelArgs) -> tuple[list[Size], list[Size]]:
    """Every layer's attention, and every layer's FFN."""
    layers = range(args.n_layers)
    return [attention_size(args, i) for i in layers], [ffn_size(args, i) for i in layers]


def cached_per_token(args: ModelArgs) -> int:
    """Numbers, in one layer."""
    return sum(heads * width for heads, width in GroupedQueryAttention.cached(args))
