"""transformers is the oracle: for the real model, for each family, and for what we save."""

import pytest
import torch
import transformers
from support.helpers import (
    FEATURES,
    HF_SMALL,
    assert_close,
    byte_tokenizer,
    in_chunks,
    random_tokens,
    scramble,
    small_model,
    write_json,
)
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import llama_edu as le

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed")
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
WINDOW = {"use_sliding_window": True, "sliding_window": 4}
CONFIGS = {
    "llama 1": {"num_key_value_heads": 4},
    "llama 2": {},
    "llama 3.1": {"rope_scaling": LLAMA_3},
    "llama 3.2": {"rope_scaling": LLAMA_3 | {"factor": 32.0}, "tie_word_embeddings": True},
    "linear": {"rope_scaling": {"rope_type": "linear", "factor": 4.0}},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "head size": {"head_dim": 10},
    "mistral": {"model_type": "mistral", "sliding_window": 4, "head_dim": 6},
    "mistral, no window": {"model_type": "mistral", "sliding_window": None},
    "qwen2": {"model_type": "qwen2", "sliding_window": 4, "tie_word_embeddings": True},
    "qwen2, late window": {"model_type": "qwen2", "max_window_layers": 1} | WINDOW,
    "qwen3": {"model_type": "qwen3", "head_dim": 12, "attention_bias": True},
    "qwen3, layer types": {
        "model_type": "qwen3",
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    }
    | WINDOW,
}


def test_smollm2_logits_tokens_and_chunks(smollm2):
    theirs = AutoModelForCausalLM.from_pretrained(smollm2.source, dtype=torch.float32)
    ours, tokens = smollm2.model, smollm2.passage
    with torch.no_grad():
        expected = theirs(tokens).logits
        assert_close(ours(tokens), expected, 1e-3)
        assert_close(in_chunks(ours, tokens, [1, 30, 2, tokens.shape[1] - 33]), expected, 1e-3)
        written = theirs.generate(tokens[:, :9], max_new_tokens=32, do_sample=False)[:, 9:]
    assert written.shape == (1, 32)
    assert le.generate(ours, tokens[:, :9].tolist(), 32) == written.tolist()
    assert ours.stop_ids == (0,) and ours.args == le.read_config("SmolLM2-135M")


def test_smollm2_tokenizer(smollm2):
    text = "Llamas  cost $5,\n\t中文 🦙<|endoftext|>"
    ids = smollm2.tokenizer.encode(text)
    assert ids == AutoTokenizer.from_pretrained(smollm2.source).encode(text)
    assert smollm2.tokenizer.decode(ids) == text


@pytest.mark.parametrize("shard_size", ["1GB", "60KB"])
@pytest.mark.parametrize("name", CONFIGS)
def test_what_transformers_saves(tmp_path, name, shard_size):
    config = AutoConfig.for_model(**HF_SMALL | CONFIGS[name])
    theirs = scramble(AutoModelForCausalLM.from_config(config)).eval()
    theirs.save_pretrained(tmp_path, max_shard_size=shard_size)
    assert (tmp_path / "model.safetensors.index.json").exists() == (shard_size == "60KB")
    ours, tokens = le.load_model(tmp_path), random_tokens(seq=19)
    expected = theirs(tokens).logits
    assert_close(ours(tokens), expected)
    assert_close(in_chunks(ours, tokens, [3, 1, 7, 1, 1, 6]), expected)
    assert le.count_parameters(ours.args).total == theirs.num_parameters()


@pytest.mark.parametrize("feature", FEATURES)
def test_what_we_save(tmp_path, feature):
    ours, tokens = small_model(**FEATURES[feature]), random_tokens(seq=19)
    ours.stop_ids = (0, 7)
    le.save_model(ours, tmp_path)
    theirs = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_close(theirs(tokens).logits, ours(tokens))
    assert theirs.generation_config.eos_token_id == [0, 7]
    again = le.load_model(tmp_path)
    assert (again.args, again.stop_ids) == (ours.args, (0, 7))
    assert torch.equal(again(tokens), ours(tokens))


def test_the_saved_tokenizer_adds_its_bos_in_both_libraries(saved):
    ours, text = le.load_tokenizer(saved), "a 中"
    assert ours.encode(text) == AutoTokenizer.from_pretrained(saved).encode(text)
    assert ours.encode(text) == [256, *byte_tokenizer().encode(text, special=False)]


@pytest.mark.parametrize("extra", [{}, {"use_sliding_window": True}, {"attention_bias": True}])
@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3"])
def test_missing_keys_take_transformers_defaults(tmp_path, family, extra):
    sizes = {"hidden_size": 256, "num_attention_heads": 64, "num_hidden_layers": 30}
    raw = {"model_type": family, "vocab_size": 9, "intermediate_size": 8} | sizes | extra
    args = le.read_config(write_json(tmp_path / "config.json", raw))
    config = AutoConfig.from_pretrained(tmp_path)
    with torch.device("meta"):
        theirs = transformers.AutoModelForCausalLM.from_config(config)
    assert le.count_parameters(args).total == theirs.num_parameters()
    assert args.n_kv_heads == config.num_key_value_heads
    assert (args.norm_eps, args.max_seq_len) == (
        config.rms_norm_eps,
        config.max_position_embeddings,
    )
    assert args.rope_theta == config.rope_parameters["rope_theta"]
    for index, layer in enumerate(theirs.model.layers):
        window = getattr(layer.self_attn, "sliding_window", getattr(config, "sliding_window", None))
        assert (args.head_dim, args.window(index)) == (layer.self_attn.head_dim, window)
