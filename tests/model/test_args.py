import dataclasses
import pickle

import pytest
from support.helpers import SMALL

import llama_edu as le

TOY = {"vocab_size": 1000, "dim": 256, "n_layers": 2, "n_heads": 8, "multiple_of": 64}


@pytest.mark.parametrize(
    ("dim", "multiple_of", "multiplier", "width"),
    [
        (4096, 256, None, 11008),
        (5120, 256, None, 13824),
        (8192, 4096, 1.3, 28672),
        (4096, 1024, 1.3, 14336),
        (3072, 256, 1.0, 8192),
    ],
)
def test_width_rule(dim, multiple_of, multiplier, width):
    sizes = TOY | {"dim": dim, "multiple_of": multiple_of, "ffn_dim_multiplier": multiplier}
    assert le.ModelArgs(**sizes).ffn_dim == width


def test_replace_derives_anew_only_what_was_not_given():
    wider = pickle.loads(pickle.dumps(le.ModelArgs(**TOY))).replace(dim=512, n_heads=4)
    assert (wider.head_dim, wider.ffn_dim, wider.n_kv_heads) == (128, 1408, 4)
    kept = SMALL.replace(dim=80)
    assert (kept.head_dim, kept.ffn_dim, kept.n_kv_heads) == (8, 56, 2)


def test_args_are_frozen_and_keyword_only():
    with pytest.raises(dataclasses.FrozenInstanceError):
        SMALL.dim = 1
    with pytest.raises(TypeError):
        le.ModelArgs(1000, 256, 2, 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_kv_heads": 3}, r"n_heads \(8\) must be divisible by n_kv_heads \(3\)"),
        ({"head_dim": 7}, r"head_dim \(7\) must be even"),
        ({"dim": 24}, r"head_dim \(3\) must be even"),
        ({"dim": 250}, r"dim \(250\) must be divisible"),
        ({"n_heads": 0}, "n_heads is 0"),
        ({"n_layers": 2.5}, "n_layers is 2.5"),
        ({"vocab_size": True}, "vocab_size is True"),
        ({"norm_eps": float("nan")}, "norm_eps is nan"),
        ({"rope_theta": 0}, "rope_theta is 0"),
        ({"tie_embeddings": "no"}, "tie_embeddings is 'no'"),
        ({"sliding_layers": (2,)}, "from 0 to 1"),
        ({"rope_scaling": 8}, "pass a RopeScaling"),
    ],
)
def test_bad_args_name_the_value_and_the_rule(change, message):
    with pytest.raises(le.LlamaEduError, match=message):
        le.ModelArgs(**TOY | change)
