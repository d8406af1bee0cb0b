"""A fast kernel is tried before it is trusted. These stand in for faults on other machines."""

import pytest
import torch
from support.helpers import assert_close, random_tokens, small_model
from torch.nn.functional import scaled_dot_product_attention as right

import llama_edu as le
from llama_edu.inference import kernels
from llama_edu.parts import fused_attention


@pytest.fixture(autouse=True)
def untried():
    trials = fused_attention.is_sound, kernels.offers
    [trial.cache_clear() for trial in trials]
    yield
    [trial.cache_clear() for trial in trials]


def reads_the_future(q, k, v, mask=None, is_causal=False):
    return right(q, k, v, mask, is_causal=is_causal and q.dtype == torch.float32)


def glimpses_the_future(q, k, v, mask=None, is_causal=False):
    return 0.9 * right(q, k, v, mask, is_causal=is_causal) + 0.1 * right(q, k, v, mask)


def ignores_strides(q, k, v, mask=None, is_causal=False):
    as_stored = q.as_strided(q.shape, q.contiguous().stride()) if q.shape[2] <= 8 else q
    return right(as_stored, k, v, mask, is_causal=is_causal)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("head_dim", [2, 8, 64, 128])
def test_a_right_kernel_is_trusted_and_no_random_number_is_used_up(dtype, head_dim):
    before = torch.get_rng_state()
    assert fused_attention.is_sound(torch.device("cpu"), dtype, head_dim)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("wrong", [reads_the_future, glimpses_the_future, ignores_strides])
def test_wrong_fused_attention_gives_way_to_plain(monkeypatch, wrong):
    monkeypatch.setattr(fused_attention, "scaled_dot_product_attention", wrong)
    model, tokens = small_model().half(), random_tokens(seq=7)
    with fused_attention.fused_attention(model), pytest.warns(UserWarning, match="is wrong on cpu"):
        fused = model(tokens)
    assert torch.equal(fused, model(tokens))
    assert_close(le.accelerate(model)(tokens), fused, 0.05)


@pytest.mark.parametrize("slowdown", [0.3, 1.5, 80])
def test_a_kernel_that_is_right_but_slow_is_passed_over(monkeypatch, slowdown):
    def product(x, weight, scales):
        return x.float() @ (weight * scales.float()[:, None]).T

    def seconds(call, number):
        return slowdown if call.func.__self__.direct else 1

    monkeypatch.setattr(torch, "_weight_int8pack_mm", product)
    monkeypatch.setattr(kernels, "timeit", seconds)
    assert kernels.int8_linear(torch.randn(8, 32)).direct == (slowdown < 2)
