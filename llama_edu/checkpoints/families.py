"""All that differs between the families' files, one record each. Defaults are transformers'."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from llama_edu.checkpoints import windows
from llama_edu.checkpoints.names import HF_NAMES
from llama_edu.model.args import ModelArgs


@dataclass(frozen=True, kw_only=True)
class Family:
    model_type: str
    architecture: str
    # For keys that a file leaves out. Without one, heads and their size follow Llama's rule.
    defaults: Mapping[str, Any]
    # A switch of ModelArgs -> the key that sets it, or its one value. The others are off.
    switches: Mapping[str, str | bool] = field(default_factory=dict)
    window: windows.Style = windows.NONE
    tensors: Mapping[str, str] = field(default_factory=lambda: HF_NAMES)  # ours -> theirs
    # Whether transformers builds such a model, beyond what the keys can say.
    accepts: Callable[[ModelArgs], bool] = lambda args: True


_ALL = {"rms_norm_eps": 1e-6, "rope_theta": 10000.0}
_ATTENTION_BIAS = {"qkv_bias": "attention_bias", "out_bias": "attention_bias"}
_QWEN = _ALL | {"max_position_embeddings": 32768, "num_key_value_heads": 32}

LLAMA = Family(
    model_type="llama",
    architecture="LlamaForCausalLM",
    defaults=_ALL | {"max_position_embeddings": 2048},
    switches=_ATTENTION_BIAS | {"ffn_bias": "mlp_bias"},
    accepts=lambda args: args.dim % args.n_heads == 0,  # even with a head_dim
)
MISTRAL = Family(
    model_type="mistral",
    architecture="MistralForCausalLM",
    defaults=_ALL | {"max_position_embeddings": 131072, "num_key_value_heads": 8},
    window=windows.MISTRAL,
)
QWEN2 = Family(
    model_type="qwen2",
    architecture="Qwen2ForCausalLM",
    defaults=_QWEN,
    switches={"qkv_bias": True},
    window=windows.QWEN,
)
QWEN3 = Family(
    model_type="qwen3",
    architecture="Qwen3ForCausalLM",
    defaults=_QWEN | {"head_dim": 128},
    switches={**_ATTENTION_BIAS, "qk_norm": True},
    window=windows.QWEN,
)

FAMILIES = {family.model_type: family for family in (LLAMA, MISTRAL, QWEN2, QWEN3)}
