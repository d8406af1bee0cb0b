"""Questions on chapters 1 to 7."""

import math

import torch
from torch.nn import functional as F

from llama_edu.accounting.flops import count_flops
from llama_edu.accounting.memory import kv_cache_bytes, training_bytes
from llama_edu.accounting.parameters import count_parameters
from llama_edu.course.quizzes.question import Asked, Pick, llama, question
from llama_edu.model.args import ffn_width
from llama_edu.model.attention import attention_mask, repeat_kv
from llama_edu.model.norm import RMSNorm
from llama_edu.model.rope import RopeScaling, precompute_freqs_cis, rotate

DIMS, LAYERS = (1024, 2048, 3072, 4096), (12, 16, 24, 28, 32)
VOCABULARIES = (32_000, 50_000, 64_000, 128_000)


def _normalized(x: list[float], eps: float = 0.0) -> torch.Tensor:
    return RMSNorm(len(x), eps)(torch.tensor(x, dtype=torch.float32)).detach()


def _frequency(pair: int, head_dim: int, base: float) -> float:
    return float(precompute_freqs_cis(head_dim, 2, base)[1, pair].angle())


@question(1)
def logits_in_a_batch(pick: Pick) -> Asked:
    """The logits are [batch, seq, vocab]: every position scores every token."""
    batch, seq, vocab = pick(2, 3, 4, 8), pick(5, 10, 12, 20), pick(*VOCABULARIES)
    return (
        f"A model of width {pick(*DIMS)} has a vocabulary of {vocab:,}. It reads {batch} texts of "
        f"{seq} tokens each. How many logits does it compute?",
        batch * seq * vocab,
    )


@question(1)
def softmax_of_three(pick: Pick) -> Asked:
    """Exponentiate each, and divide by the total. Subtracting the smallest first changes nothing,
    and keeps the numbers small."""
    low = pick(10, 50, 100, 200)
    logits = [low + pick(2, 3), low + pick(0, 1, 4), low]
    return (
        "A vocabulary has three tokens, with the logits {}, {} and {}. What is the probability "
        "of the first?".format(*logits),
        float(torch.tensor(logits).float().softmax(-1)[0]),
    )


@question(1)
def perplexity_of_three(pick: Pick) -> Asked:
    """It is the exponential of the mean of −ln p, which is one over the geometric mean of the
    probabilities."""
    probs = [pick(0.5, 0.8, 0.9), pick(0.1, 0.2, 0.25), pick(0.01, 0.02, 0.05)]
    return (
        "A model gives the three tokens of a text the probabilities {}, {} and {}. What is its "
        "perplexity?".format(*probs),
        float(torch.tensor(probs).log().mean().neg().exp()),
    )


@question(1)
def terms_in_the_stream(pick: Pick) -> Asked:
    """Each block adds twice, from attention and from the FFN. The embedding is one term more."""
    blocks = pick(*LAYERS, 40, 80)
    return (
        f"After {blocks} blocks, a token's residual stream is a sum. Of how many vectors?",
        2 * blocks + 1,
    )


@question(1)
def saved_by_tying(pick: Pick) -> Asked:
    """One table serves as both, so a whole table of vocab × dim goes."""
    args = llama(vocab_size=pick(*VOCABULARIES), dim=pick(*DIMS))
    return (
        f"A model has a vocabulary of {args.vocab_size:,} and a width of {args.dim}. How many "
        "parameters does it save by tying its head to its embedding?",
        count_parameters(args).head,
    )


@question(2)
def rms_norm_of_four(pick: Pick) -> Asked:
    """Divide by the root of the mean of the squares, and then multiply by the gain."""
    x, gain = [pick(1, 2), pick(-3, -1, 4), pick(0, 2, 5), pick(3, 6, 7)], pick(0.5, 2, 3)
    return (
        f"RMSNorm reads {x}. Every gain is {gain}, and epsilon is negligible. What is the last "
        "entry of its output?",
        gain * float(_normalized(x)[-1]),
    )


@question(2)
def length_after_the_norm(pick: Pick) -> Asked:
    """An RMS of 1 means that the squares add up to the number of channels, whatever came in."""
    dim, length = pick(576, 768, *DIMS), pick(3, 40, 500)
    return (
        f"A vector with {dim} channels has a length of {length}. How long is it after RMSNorm, "
        "with gains of one?",
        float(_normalized([length / dim**0.5] * dim).norm()),
    )


@question(2)
def under_the_floor(pick: Pick) -> Asked:
    """Epsilon goes inside the root: x / √(x² + ε)."""
    entry, eps = pick(0.002, 0.003, 0.005, 0.008), pick(1e-5, 1e-4)
    return (
        f"Every entry of a vector is {entry}, epsilon is {eps:.5f} and the gains are one. What is "
        "each entry after RMSNorm?",
        float(_normalized([entry] * 4, eps)[0]),
    )


@question(2)
def layer_norm_of_four(pick: Pick) -> Asked:
    """Subtract the mean, and divide by the RMS of what is left. A shift makes no difference."""
    shift = pick(10, 100, 1000)
    x = [shift, shift + pick(0, 2), shift + pick(1, 4), shift + pick(5, 6, 9)]
    return (
        f"LayerNorm reads {x}, with gains of one and no bias. What is the last entry of its "
        "output?",
        float(F.layer_norm(torch.tensor(x).double(), [4])[-1]),
    )


@question(2)
def float16_ceiling(pick: Pick) -> Asked:
    """The square must stay within 65,504, so the entry must stay under 256."""
    entry = pick(3, 5, 12, 20, 40, 100)
    doublings = (entry * 2.0 ** torch.arange(9)).half().square().isfinite().sum()
    return (
        f"The stream's largest entry is {entry}, and it doubles in each block. A norm squares it "
        "in float16. After how many blocks does that first overflow?",
        int(doublings),
    )


@question(3)
def angle_of_a_pair(pick: Pick) -> Asked:
    """Pair i has the frequency base^(−2i/d), and its angle is the position times that."""
    head_dim, pair, position = pick(16, 32, 64), pick(2, 3, 4, 6), pick(5, 12, 40, 100)
    return (
        f"A head has {head_dim} channels, and the base is 10,000. By how many radians is pair "
        f"{pair} turned at position {position}? Pairs count from zero.",
        position * _frequency(pair, head_dim, 10_000),
    )


@question(3)
def score_at_a_distance(pick: Pick) -> Asked:
    """Only the distance counts: the score is both lengths times the cosine of (m − n) θ."""
    key, distance, length = pick(7, 100, 2000), pick(1, 2, 3, 4, 6), pick(2, 3, 5)
    turns = precompute_freqs_cis(2, key + distance + 1)[[key + distance, key]]
    q, k = rotate(torch.tensor([length, 0.0]).expand(1, 2, 1, 2), turns).flatten(0, 2)
    return (
        f"A query and a key are both ({length}, 0) before RoPE, which turns them by one radian "
        f"for each token. They stand at positions {key + distance} and {key}. What is their dot "
        "product?",
        float(q @ k),
    )


@question(3)
def slowest_wavelength(pick: Pick) -> Asked:
    """The last pair is i = d/2 − 1, and its wavelength is 2π over its frequency."""
    head_dim, base = pick(8, 16, 64, 128), pick(10_000, 100_000, 500_000)
    return (
        f"With heads of {head_dim} channels and a base of {base:,}, how many tokens does the "
        "slowest pair take to go round once?",
        math.tau / _frequency(head_dim // 2 - 1, head_dim, base),
    )


@question(3)
def pairs_that_finish(pick: Pick) -> Asked:
    """Solve context × base^(−2i/d) ≥ 2π for i, and count from pair 0."""
    head_dim, context = pick(16, 32, 64), pick(256, 1024, 4096)
    speeds = [_frequency(pair, head_dim, 10_000) for pair in range(head_dim // 2)]
    return (
        f"A head has {head_dim} channels, and the base is 10,000. How many of its pairs complete "
        f"a turn within {context} tokens?",
        sum(speed * context >= math.tau for speed in speeds),
    )


@question(3)
def llama3_share(pick: Pick) -> Asked:
    """It keeps the share w = (turns − 1) / 3 of its speed, and the rest is divided by the
    factor."""
    turns, factor = pick(1.3, 1.6, 2.2, 2.5, 3.4), pick(4, 8, 32)
    rule = RopeScaling(kind="llama3", factor=factor)
    frequency = torch.tensor(math.tau * turns / rule.original_max_seq_len)
    return (
        f"A pair made {turns} turns in the old context. Llama 3's rule is applied with a "
        f"factor of {factor}, and the usual limits of one and four turns. What fraction of its old "
        "frequency is the new one?",
        float(rule.apply(frequency) / frequency),
    )


@question(4)
def cache_of_one_text(pick: Pick) -> Asked:
    """A key and a value, for each layer, KV head, channel and token, at 2 bytes each. The query
    heads do not count."""
    args = llama(n_layers=pick(*LAYERS), n_heads=32, n_kv_heads=pick(2, 4, 8), head_dim=128)
    tokens = pick(2048, 4096, 8192)
    return (
        f"A model has {args.n_layers} layers, 32 query heads and {args.n_kv_heads} KV heads, all "
        f"of size 128. How many MiB is its cache for {tokens} tokens, at two bytes a number?",
        kv_cache_bytes(args, tokens) // 2**20,
    )


@question(4)
def whose_kv_head(pick: Pick) -> Asked:
    """Neighbours share, so divide by the group's size and round down. The remainder would be the
    tiled order, which is the classic bug."""
    heads, kv_heads, head = pick(32, 48, 96), pick(4, 8), pick(13, 17, 22, 27, 30)
    readers = repeat_kv(torch.arange(kv_heads).view(1, 1, -1, 1), heads // kv_heads).flatten()
    return (
        f"There are {heads} query heads and {kv_heads} KV heads, both counted from zero. Which KV "
        f"head does query head {head} read?",
        int(readers[head]),
    )


@question(4)
def weight_on_a_key(pick: Pick) -> Asked:
    """Divide the dot products by the root of the head's size. The mask removes the third, and
    softmax does the rest."""
    head_dim, dots = pick(16, 64), [pick(8, 12, 16), pick(0, 4, 20), pick(24, 32)]
    allowed = attention_mask(torch.empty(1, 3), torch.empty(1, 3), None, None).view(3, 3)[1]
    scores = (torch.tensor(dots) / head_dim**0.5).masked_fill(~allowed, -math.inf)
    return (
        f"In a causal head of size {head_dim}, the second token's query has the dot products "
        f"{dots} with the three tokens' keys. What weight does it put on the first token?",
        float(scores.softmax(-1)[0]),
    )


@question(4)
def attention_parameters(pick: Pick) -> Asked:
    """Q and O are dim × dim. K and V are narrower, by the group's size."""
    args = llama(dim=pick(*DIMS), n_heads=pick(16, 32), n_kv_heads=pick(2, 4, 8))
    return (
        f"A layer of width {args.dim} cuts it into {args.n_heads} query heads, which share "
        f"{args.n_kv_heads} KV heads. How many parameters are in its four projections?",
        count_parameters(args).attention,
    )


@question(4)
def scoring_after_sharing(pick: Pick) -> Asked:
    """Every query head still scores every key and mixes every value. Sharing saves memory, and
    not this arithmetic."""
    heads, kv_heads, before = pick(32, 64), pick(2, 4, 8), pick(120, 200, 360, 480)
    mha, gqa = (
        count_flops(llama(n_heads=heads, n_kv_heads=n, head_dim=64), 8).attention
        for n in (heads, kv_heads)
    )
    return (
        f"With {heads} KV heads, scoring and mixing take {before} GFLOPs. How many do they take "
        f"with {kv_heads} KV heads, and the same query heads?",
        before * gqa // mha,
    )


@question(5)
def one_gated_neuron(pick: Pick) -> Asked:
    """SiLU of the gate, which is gate × sigmoid(gate), times up. Up is not activated."""
    gate, up = pick(-2, -1, 1, 2, 3), pick(-4, -3, 4, 5)
    return (
        f"A SwiGLU neuron's gate projection gives {gate}, and its up projection {up}. What is its "
        "output?",
        float(F.silu(torch.tensor(float(gate))) * up),
    )


@question(5)
def width_by_the_rule(pick: Pick) -> Asked:
    """Two thirds of 4 × dim, times the multiplier, and then up to the next multiple."""
    dim, multiplier, multiple = pick(*DIMS, 5120), pick(1.2, 1.3, 1.5), pick(256, 1024)
    return (
        f"By Llama's rule, how wide is the FFN for a dim of {dim}, a multiplier of {multiplier} "
        f"and a multiple_of of {multiple}?",
        ffn_width(dim, multiple, multiplier),
    )


@question(5)
def ffn_parameters(pick: Pick) -> Asked:
    """There are three matrices of dim × width: gate, up and down."""
    args = llama(dim=pick(*DIMS), ffn_dim=pick(5632, 8192, 11008, 14336))
    return (
        f"How many parameters has a SwiGLU network with a dim of {args.dim} and {args.ffn_dim:,} "
        "neurons?",
        count_parameters(args).feed_forward,
    )


@question(5)
def width_for_equal_size(pick: Pick) -> Asked:
    """Three matrices in the place of two can each be two thirds as wide."""
    dim = pick(384, 768, 1536, 3072, 6144)
    return (
        f"A classic ReLU network has {4 * dim:,} neurons. How many has a SwiGLU network with just "
        "as many parameters?",
        ffn_width(dim, 1),
    )


@question(5)
def scaled_matrices(pick: Pick) -> Asked:
    """Up and down are both linear, so their factors multiply. A factor on the gate would go
    through SiLU, and not come out so simply."""
    before, up, down = pick(0.5, 1.5, 2.5), pick(2, 3, 4), pick(-1, 0.5, 5)
    return (
        f"One output of a SwiGLU network is {before}. You multiply all the weights of up by {up}, "
        f"and those of down by {down}. What is that output now?",
        before * up * down,
    )


@question(6)
def norms_in_a_model(pick: Pick) -> Asked:
    """Each block has two norms, and there is a final one. Each has one gain for a channel."""
    args = llama(n_layers=pick(*LAYERS), dim=pick(*DIMS))
    return (
        f"A Llama has {args.n_layers} blocks and a width of {args.dim}. How many parameters are in "
        "all its norms together?",
        count_parameters(args).norms,
    )


@question(6)
def pre_norm_by_hand(pick: Pick) -> Asked:
    """The sublayer reads the normalized copy, and its result is added to x itself."""
    x, factor = [pick(1, 2, 3), pick(5, 7, 10)], pick(0.5, 2, 3)
    return (
        f"The stream is {x}. A pre-norm sublayer multiplies its input by {factor}. The norm is "
        "RMSNorm, with gains of one. What is the stream's last entry afterwards?",
        x[-1] + factor * float(_normalized(x)[-1]),
    )


@question(6)
def post_norm_by_hand(pick: Pick) -> Asked:
    """Add first, and then normalize the sum, which is the stream itself."""
    x, added = [pick(1, 2, 3), pick(5, 7, 10)], [pick(2, 4, 6), pick(-3, -2, 1)]
    return (
        f"The stream is {x}, and a post-norm sublayer returns {added}. The norm is RMSNorm, with "
        "gains of one. What is the stream's last entry afterwards?",
        float(_normalized([a + b for a, b in zip(x, added, strict=True)])[-1]),
    )


@question(6)
def reach_of_a_change(pick: Pick) -> Asked:
    """A change reaches its own position and every later one, and never an earlier one."""
    length, place = pick(16, 24, 40), pick(3, 7, 10, 12)
    allowed = attention_mask(torch.empty(1, length), torch.empty(1, length), None, None)
    return (
        f"In a text of {length} tokens, you change the one at position {place}, counted from zero. "
        "At how many positions can the logits change?",
        int(allowed[..., place].sum()),
    )


@question(6)
def tensors_in_a_state_dict(pick: Pick) -> Asked:
    """A block has four projections, three FFN matrices and two gains. Then come the embedding and
    the final norm, and no head, since it is tied."""
    blocks = pick(*LAYERS, 30)
    return (
        f"A Llama with tied weights has {blocks} blocks. How many different weight tensors has it?",
        (4 + 3 + 2) * blocks + 2,
    )


@question(7)
def whole_model(pick: Pick) -> Asked:
    """A block has H²(2 + 2/g) + 3HI + 2H. Add two tables of VH, and the final norm."""
    dim = pick(*DIMS)
    args = llama(
        vocab_size=pick(*VOCABULARIES), dim=dim, n_layers=pick(*LAYERS), ffn_dim=3 * dim,
        n_heads=32, n_kv_heads=pick(4, 8),
    )  # fmt: skip
    return (
        f"An untied Llama has V = {args.vocab_size:,}, H = {dim}, L = {args.n_layers}, "
        f"I = {args.ffn_dim:,}, 32 query heads that add up to H, and {args.n_kv_heads} KV heads. "
        "How many billion parameters has it?",
        count_parameters(args).total / 1e9,
    )


@question(7)
def weights_in_gib(pick: Pick) -> Asked:
    """Parameters are counted in powers of ten, and a GiB is 2³⁰ bytes."""
    billions, bits = pick(3, 7, 8, 13, 70), pick(8, 16, 32)
    return (
        f"How many GiB do {billions} billion parameters take, at {bits} bits each?",
        billions * 1e9 * bits / 8 / 2**30,
    )


@question(7)
def memory_to_train(pick: Pick) -> Asked:
    """A weight, its gradient and two running means, at 4 bytes each, make 16."""
    gib, args = pick(16, 24, 40, 80), llama()
    return (
        f"A device has {gib} GiB. Leaving out intermediate results, how many billion parameters "
        "can it train with AdamW, all in float32?",
        gib * 2**30 / (training_bytes(args) / count_parameters(args).total) / 1e9,
    )


@question(7)
def conversations_that_fit(pick: Pick) -> Asked:
    """Take the weights from the memory, divide by one conversation's cache, and round down."""
    gib, weights, tokens = pick(24, 48, 80), pick(13, 15), pick(4096, 8192, 16384)
    args = llama(n_layers=pick(24, 32), n_heads=8, head_dim=128)
    return (
        f"A device has {gib} GiB, and the weights take {weights}. The model has {args.n_layers} "
        f"layers and 8 KV heads of size 128. How many conversations of {tokens:,} tokens fit, at "
        "two bytes a number?",
        (gib - weights) * 2**30 // kv_cache_bytes(args, tokens),
    )


@question(7)
def days_of_training(pick: Pick) -> Asked:
    """Training takes about 6ND FLOPs, and a day has 86,400 seconds."""
    billions, trillions, devices = pick(1, 3, 8, 70), pick(1, 2, 15), pick(256, 1024, 4096)
    return (
        f"You train {billions} billion parameters on {trillions} trillion tokens, with {devices} "
        "devices that each do 400 trillion FLOPs a second. About how many days does it take?",
        6 * billions * 1e9 * trillions * 1e12 / (devices * 400e12) / 86_400,
    )
