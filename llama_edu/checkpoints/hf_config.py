"""Hugging Face's config.json <-> ModelArgs, for each family by its record."""

from typing import Any

from llama_edu.checkpoints.families import FAMILIES, Family
from llama_edu.checkpoints.settings import MAX_HEADS, MAX_LAYERS, MAX_LENGTH, Config, Settings
from llama_edu.checkpoints.windows import LAYER_TYPES
from llama_edu.errors import LlamaEduError
from llama_edu.model.args import ModelArgs
from llama_edu.model.rope import RopeScaling

COVERED = "The package covers dense llama, mistral, qwen2 and qwen3 language models."


def parse_hf_config(raw: dict[str, Any]) -> Config:
    file = Settings(raw)
    family = _family(file)
    default = family.defaults.get
    n_layers = file.size("num_hidden_layers", MAX_LAYERS)
    n_heads = file.size("num_attention_heads", MAX_HEADS)
    # An explicit null means one KV head per query head, in every family.
    kv_heads = n_heads if "num_key_value_heads" in raw else default("num_key_value_heads", n_heads)
    switches: dict[str, Any] = {
        name: file.flag(key) if isinstance(key, str) else key
        for name, key in family.switches.items()
    }
    theta, scaling, rope_refusal = _rope(file, family)
    window = family.window.read(file, n_layers)
    if "tie_word_embeddings" not in raw:
        file.assumptions.append("tie_word_embeddings is not given; assumed untied.")
    args = ModelArgs(
        vocab_size=file.size("vocab_size"),
        dim=file.size("hidden_size"),
        n_layers=n_layers,
        n_heads=n_heads,
        n_kv_heads=file.size("num_key_value_heads", MAX_HEADS, default=kv_heads),
        head_dim=file.optional_size("head_dim", default=default("head_dim")),
        ffn_dim=file.size("intermediate_size"),
        norm_eps=file.number("rms_norm_eps", default=default("rms_norm_eps"), limit=1),
        rope_theta=theta,
        rope_scaling=scaling,
        max_seq_len=file.size(
            "max_position_embeddings", MAX_LENGTH, default("max_position_embeddings")
        ),
        tie_embeddings=file.flag("tie_word_embeddings"),
        **switches | window,
    )
    if raw.get("auto_map"):
        file.assumptions.append(
            f"auto_map names custom code, which is ignored; read as {family.model_type}."
        )
    dtype = raw.get("dtype") or raw.get("torch_dtype")
    return Config(
        args=args,
        family=family.model_type,
        assumptions=tuple(file.assumptions),
        cannot_run=rope_refusal or _other_refusal(file),
        dtype=dtype if isinstance(dtype, str) else None,
        stop_ids=file.stop_ids(),
    )


def _family(file: Settings) -> Family:
    kind, names = file.raw.get("model_type"), file.raw.get("architectures") or []
    names = names if isinstance(names, list) else [names]
    if kind is None:
        kind = next((k for k, family in FAMILIES.items() if family.architecture in names), None)
        if kind is None:
            raise LlamaEduError(f"model_type is missing, so the architecture is unknown. {COVERED}")
        file.assumptions.append(f"model_type is not given; assumed {kind} from architectures.")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise LlamaEduError(f"model_type {kind!r} is another architecture. {COVERED}")
    expected = FAMILIES[kind].architecture
    if names and expected.lower() not in (str(name).lower() for name in names):
        raise LlamaEduError(
            f"the architecture is {names[0]}, not {expected} with its language head. {COVERED}"
        )
    for key in ("num_local_experts", "num_experts", "n_routed_experts"):
        if file.raw.get(key):
            raise LlamaEduError(f"{key} marks a mixture of experts. {COVERED}")
    return FAMILIES[kind]


def _rope(file: Settings, family: Family) -> tuple[float, RopeScaling | None, str | None]:
    section = file.section("rope_scaling") or file.section("rope_parameters")
    shared = ("rope_theta", "partial_rotary_factor")
    rope = Settings({key: file.raw.get(key) for key in shared} | section)
    rope.assumptions = file.assumptions
    theta = rope.number("rope_theta", default=family.defaults["rope_theta"])
    kind = section.get("rope_type") or section.get("type") or "default"
    scaling, refusal = None, None
    if kind == "linear":
        scaling = RopeScaling(kind=kind, factor=rope.number("factor"))
    elif kind == "llama3":
        scaling = RopeScaling(
            kind=kind,
            factor=rope.number("factor"),
            low_freq_factor=rope.number("low_freq_factor"),
            high_freq_factor=rope.number("high_freq_factor"),
            original_max_seq_len=rope.size("original_max_position_embeddings", MAX_LENGTH),
        )
    elif kind != "default":
        factor = rope.number("factor") if rope.has("factor") else 1.0
        scaling = RopeScaling(kind=str(kind), factor=factor)
        refusal = f"its RoPE scaling is {kind!r}, and only 'linear' and 'llama3' are implemented"
    if rope.raw["partial_rotary_factor"] not in (None, 1):
        refusal = "its partial_rotary_factor rotates only a part of each head"
    if any(layer_type in section for layer_type in LAYER_TYPES):
        refusal = "its rope_parameters differ by layer type"
    return theta, scaling, refusal


def _other_refusal(file: Settings) -> str | None:
    if quantization := file.section("quantization_config"):
        return f"its weights are quantized ({quantization.get('quant_method', 'unnamed method')})"
    if file.raw.get("hidden_act") not in (None, "silu", "swish"):
        return f"its hidden_act is {file.raw['hidden_act']!r}, not silu"
    return None


def write_hf_config(args: ModelArgs) -> dict[str, Any]:
    """The config of the first family that reads back as exactly these args."""
    windows = [args.window(layer) for layer in range(args.n_layers)]
    for family in (family for family in FAMILIES.values() if family.accepts(args)):
        raw = {"architectures": [family.architecture], "model_type": family.model_type}
        raw |= _common_keys(args) | family.window.write(windows)
        raw |= {
            key: getattr(args, name)
            for name, key in family.switches.items()
            if isinstance(key, str)
        }
        back = parse_hf_config(raw).args
        same_windows = windows == [back.window(layer) for layer in range(args.n_layers)]
        no_window = {"sliding_window": None, "sliding_layers": None}
        if same_windows and back.replace(**no_window) == args.replace(**no_window):
            return raw
    features = ("qkv_bias", "out_bias", "ffn_bias", "qk_norm", "sliding_window", "sliding_layers")
    used = ", ".join(name for name in features if getattr(args, name))
    raise LlamaEduError(
        f"No family in transformers has this mix of features ({used}), so it could not open the "
        "folder. Keep the weights with torch.save(model.state_dict(), path) instead."
    )


def _common_keys(args: ModelArgs) -> dict[str, Any]:
    scaling: dict[str, Any] | None = None
    if args.rope_scaling is not None:
        scaling = {"rope_type": args.rope_scaling.kind, "factor": float(args.rope_scaling.factor)}
        if args.rope_scaling.kind == "llama3":
            scaling |= {
                "low_freq_factor": float(args.rope_scaling.low_freq_factor),
                "high_freq_factor": float(args.rope_scaling.high_freq_factor),
                "original_max_position_embeddings": args.rope_scaling.original_max_seq_len,
            }
    return {
        "vocab_size": args.vocab_size,
        "hidden_size": args.dim,
        "intermediate_size": args.ffn_dim,
        "num_hidden_layers": args.n_layers,
        "num_attention_heads": args.n_heads,
        "num_key_value_heads": args.n_kv_heads,
        "head_dim": args.head_dim,
        "hidden_act": "silu",
        "rms_norm_eps": float(args.norm_eps),
        "rope_theta": float(args.rope_theta),
        "rope_scaling": scaling,
        "max_position_embeddings": args.max_seq_len,
        "tie_word_embeddings": args.tie_embeddings,
    }
