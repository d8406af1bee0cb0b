"""The numbers that describe one Llama (chapter 1)."""

import math
from dataclasses import dataclass, field
from typing import Any

from llama_edu.model.plumbing.fields import DERIVED, Derives, check_fields, check_sizes
from llama_edu.model.rope import RopeScaling


def ffn_width(dim: int, multiple_of: int, multiplier: float | None = None) -> int:
    """Llama's rule (chapter 5)."""
    width = 8 * dim // 3  # two thirds of the classic 4 x dim: there are three matrices, not two
    if multiplier is not None:
        width = int(multiplier * width)
    return multiple_of * math.ceil(width / multiple_of)


@dataclass(frozen=True, kw_only=True)
class ModelArgs(Derives):
    """An architecture. It holds no weights, batch size or device. `replace` changes a copy."""

    vocab_size: int
    dim: int
    n_layers: int
    n_heads: int
    n_kv_heads: int = DERIVED
    head_dim: int = DERIVED
    ffn_dim: int = DERIVED
    multiple_of: int = field(default=256, compare=False)  # this and the next only derive ffn_dim
    ffn_dim_multiplier: float | None = field(default=None, compare=False)
    norm_eps: float = 1e-6
    rope_theta: float = 10000.0
    rope_scaling: RopeScaling | None = None
    max_seq_len: int = 2048  # the length it was trained on; not a limit
    tie_embeddings: bool = False
    # What Llama's relatives add:
    qkv_bias: bool = False
    out_bias: bool = False
    ffn_bias: bool = False
    qk_norm: bool = False
    sliding_window: int | None = None  # tokens that a query sees, itself included
    sliding_layers: tuple[int, ...] | None = None  # the layers with that window; None is all
    # What came after Llama, in the place of a sublayer (chapters 15 and 16):
    attention: Any = None
    ffn: Any = None

    def __post_init__(self) -> None:
        check_fields(self, RopeScaling)
        self._derive(
            n_kv_heads=self.n_heads,
            head_dim=self.dim // self.n_heads,
            ffn_dim=ffn_width(self.dim, self.multiple_of, self.ffn_dim_multiplier),
        )
        check_sizes(self)

    def window(self, layer: int) -> int | None:
        slides = self.sliding_layers is None or layer in self.sliding_layers
        return self.sliding_window if slides else None
