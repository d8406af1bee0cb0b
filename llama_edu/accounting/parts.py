"""What each sublayer of a block holds and does. The counts are sums of this."""

from dataclasses import dataclass
from typing import Any

from llama_edu.model.args import ModelArgs
from llama_edu.model.attention import GroupedQueryAttention


@dataclass(frozen=True, kw_only=True)
class Size:
    """Of one sublayer, in numbers."""

    matrices: int
    biases: int = 0
    norms: int = 0  # inside it, and not the one before it
    per_key: int = 0  # terms that one query spends on one key and its value
    idle_matrices: int = 0  # this and the next are the part of the above that a token leaves unused
    idle_biases: int = 0


def dense_attention_size(args: ModelArgs) -> Size:
    q_dim, kv_dim = args.n_heads * args.head_dim, args.n_kv_heads * args.head_dim
    return Size(
        matrices=2 * args.dim * (q_dim + kv_dim),  # q and o, k and v
        biases=(q_dim + 2 * kv_dim if args.qkv_bias else 0) + (args.dim if args.out_bias else 0),
        norms=2 * args.head_dim if args.qk_norm else 0,
        per_key=2 * q_dim,
    )


def dense_ffn_size(args: ModelArgs, width: int) -> Size:
    return Size(matrices=3 * args.dim * width, biases=2 * width + args.dim if args.ffn_bias else 0)


def sizes(args: ModelArgs) -> tuple[list[Size], list[Size]]:
    """Every layer's attention, and every layer's FFN. A successor counts itself."""

    def each_layer(design: Any, dense: Size) -> list[Size]:
        return [design.size(args, layer) if design else dense for layer in range(args.n_layers)]

    attention, ffn = dense_attention_size(args), dense_ffn_size(args, args.ffn_dim)
    return each_layer(args.attention, attention), each_layer(args.ffn, ffn)


def cached_per_token(args: ModelArgs) -> int:
    """Numbers, in one layer."""
    shapes = (args.attention or GroupedQueryAttention).cached(args)
    return sum(heads * width for heads, width in shapes)
