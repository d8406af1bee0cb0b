"""Each part against an independent oracle, and the invariants that the chapters claim."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import SMALL, assert_close, scramble
from torch.nn import functional as F

import llama_edu as le
from llama_edu.model.attention import Attend

seeds = st.integers(0, 2**31)


def randn(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def rope_by_loops(x, positions, theta):
    out, d = torch.empty_like(x), x.shape[-1]
    for t, position in enumerate(positions):
        for i in range(d // 2):
            angle = position * theta ** (-2 * i / d)
            a, b = x[:, t, :, 2 * i], x[:, t, :, 2 * i + 1]
            out[:, t, :, 2 * i] = a * math.cos(angle) - b * math.sin(angle)
            out[:, t, :, 2 * i + 1] = a * math.sin(angle) + b * math.cos(angle)
    return out


@given(seeds, st.floats(1e-8, 1e-1))
def test_rms_norm_matches_torch(seed, eps):
    norm, x = scramble(le.RMSNorm(7, eps), seed), randn(seed, 2, 3, 7) + 1
    assert_close(norm(x), F.rms_norm(x, [7], norm.weight, eps), 1e-5)


@given(seeds, st.floats(0.5, 1e4))
def test_rms_norm_ignores_scale_but_not_shift(seed, scale):
    norm, x = le.RMSNorm(16), randn(seed, 3, 16)
    assert_close(norm(scale * x), norm(x))
    assert_close(norm(x).norm(dim=-1), torch.full([3], 4.0))
    assert not torch.allclose(norm(x + 3), norm(x), atol=0.1)


def test_epsilon_is_inside_the_root():
    assert_close(le.RMSNorm(4, 1e-6)(torch.full([4], 1e-3)), torch.full([4], 2**-0.5))


@pytest.mark.parametrize("weight_dtype", [torch.float16, torch.float32])
def test_rms_norm_of_float16_300s_is_ones(weight_dtype):
    out = le.RMSNorm(8).to(weight_dtype)(torch.full([8], 300.0, dtype=torch.float16))
    assert out.dtype == torch.float16 and out.tolist() == [1] * 8


@given(seeds, st.sampled_from([100.0, 1e4, 5e5]))
def test_rope_matches_loops_and_keeps_lengths(seed, theta):
    q, k = randn(seed, 2, 5, 6, 8), randn(seed + 1, 2, 5, 3, 8)
    table = le.precompute_freqs_cis(8, 9, theta)
    assert table.dtype == torch.complex64 and table.shape == (9, 4)
    for turned, x in zip(le.apply_rotary_emb(q, k, table[4:]), (q, k), strict=True):
        assert_close(turned, rope_by_loops(x, range(4, 9), theta), 1e-5)
        assert_close(turned.norm(dim=-1), x.norm(dim=-1), 1e-5)


@given(seeds, st.integers(1, 200))
def test_scores_depend_on_distance_only(seed, shift):
    q, k = randn(seed, 2, 1, 4, 1, 16)
    table = le.precompute_freqs_cis(16, 300)

    def scores(start):
        return torch.einsum("bqhd,bkhd->qk", *le.apply_rotary_emb(q, k, table[start : start + 4]))

    assert_close(scores(shift), scores(0), 1e-3)


def test_a_table_of_the_wrong_length_is_refused_and_not_broadcast():
    x = torch.zeros(1, 3, 2, 8)
    with pytest.raises(le.LlamaEduError, match="one row per token"):
        le.apply_rotary_emb(x, x, le.precompute_freqs_cis(8, 1))


def test_repeat_kv_repeats_in_place():
    assert le.repeat_kv(torch.arange(2).view(1, 1, 2, 1), 2).flatten().tolist() == [0, 0, 1, 1]


@given(seeds, st.sampled_from([1, 2, 3, 6]), st.sampled_from([None, 1, 3]))
def test_attention_matches_loops(seed, kv_heads, window):
    args = SMALL.replace(n_kv_heads=kv_heads, sliding_window=window)
    layer, x = scramble(le.GroupedQueryAttention(args), seed), randn(seed, 2, 5, args.dim)
    q, k, v = (p(x).view(2, 5, -1, 8) for p in (layer.q_proj, layer.k_proj, layer.v_proj))
    q, k = rope_by_loops(q, range(5), 1e4), rope_by_loops(k, range(5), 1e4)
    mixed = torch.zeros_like(q)
    for head in range(6):
        for t in range(5):
            seen, kv = slice(max(0, t + 1 - (window or 5)), t + 1), head // (6 // kv_heads)
            weights = ((q[:, t, None, head] * k[:, seen, kv]).sum(-1) / 8**0.5).softmax(-1)
            mixed[:, t, head] = (weights[..., None] * v[:, seen, kv]).sum(1)
    assert_close(layer(x, le.precompute_freqs_cis(8, 5)), layer.o_proj(mixed.flatten(2)))


def test_one_query_reads_the_whole_cache():
    v = torch.arange(3.0).view(1, 3, 1, 1).expand(1, 3, 1, 2)
    out = Attend()(torch.ones(1, 1, 1, 2), torch.ones(1, 3, 1, 2), v)
    assert_close(out, torch.ones(1, 1, 1, 2))


@given(seeds)
def test_feed_forward_matches_a_sum_over_neurons(seed):
    ffn, x = scramble(le.FeedForward(SMALL), seed), randn(seed, 3, SMALL.dim)
    expected = torch.zeros_like(x)
    for gate, up, down in zip(ffn.gate.weight, ffn.up.weight, ffn.down.weight.T, strict=True):
        expected += torch.outer((x @ gate) / (1 + torch.exp(-x @ gate)) * (x @ up), down)
    assert_close(ffn(x), expected)


def test_a_block_that_adds_nothing_is_the_identity():
    block, x = scramble(le.TransformerBlock(SMALL)), torch.randn(2, 5, SMALL.dim)
    table = le.precompute_freqs_cis(8, 5)
    assert not torch.allclose(block(x, table), x)
    for last in (block.attention.o_proj, block.ffn.down):
        torch.nn.init.zeros_(last.weight)
    assert torch.equal(block(x, table), x)
