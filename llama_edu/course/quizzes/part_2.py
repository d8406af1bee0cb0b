"""Questions on chapters 8 to 12."""

import math

import torch

from llama_edu.accounting.memory import kv_cache_bytes
from llama_edu.course.quizzes.question import Asked, Pick, llama, question
from llama_edu.inference.sampling import Sampler
from llama_edu.model.attention import attention_mask
from llama_edu.parallel.collectives import span
from llama_edu.training import Recipe

SPREADS = ([0.5, 0.25, 0.15, 0.1], [0.4, 0.3, 0.2, 0.1], [0.6, 0.2, 0.15, 0.05])


def _sampled(probs: list[float], **settings: float) -> torch.Tensor:
    sampler = Sampler(**{"temperature": 1.0} | settings)  # type: ignore[arg-type]
    return sampler.candidates(torch.tensor(probs).log())[0]


@question(8)
def work_without_a_cache(pick: Pick) -> Asked:
    """The first pass reads the prompt, and each later pass one token more. The last new token is
    never fed."""
    prompt, new = pick(10, 30, 100, 200), pick(5, 10, 20, 40)
    return (
        f"With no cache, you continue a prompt of {prompt} tokens by {new} more. How many tokens "
        "go through the model, over all the passes?",
        sum(range(prompt, prompt + new)),
    )


@question(8)
def allowed_in_the_mask(pick: Pick) -> Asked:
    """Each new token reads all the cached ones, and the new ones make a triangle."""
    cached, new = pick(5, 12, 30, 100), pick(3, 4, 6, 8)
    return (
        f"{cached} tokens are cached, and {new} more arrive in one pass. How many entries of the "
        "causal mask allow reading?",
        int(attention_mask(torch.empty(1, new), torch.empty(1, cached + new), None, None).sum()),
    )


@question(8)
def after_temperature(pick: Pick) -> Asked:
    """Raise each probability to the power 1/T, and rescale them to add up to 1."""
    probs, temperature = pick(*SPREADS), pick(0.25, 0.5, 2)
    return (
        f"Four tokens have the probabilities {probs}. What is the first one's at a temperature of "
        f"{temperature}?",
        float(_sampled(probs, temperature=temperature)[0]),
    )


@question(8)
def after_top_p(pick: Pick) -> Asked:
    """Keep tokens until their sum reaches p, the one that crosses it included, and rescale."""
    probs, top_p = pick(*SPREADS), pick(0.65, 0.72, 0.85)
    return (
        f"Four tokens have the probabilities {probs}. What is the second one's under a top-p of "
        f"{top_p}?",
        float(_sampled(probs, top_p=top_p)[1]),
    )


@question(8)
def reach_of_a_window(pick: Pick) -> Asked:
    """A window includes the token itself, so each layer carries information window − 1 places."""
    window, layers = pick(4, 128, 512, 4096), pick(3, 12, 32)
    return (
        f"A query reads the last {window} tokens, itself included, in each of {layers} layers. "
        "How many places back is the furthest token that can affect the output?",
        layers * (window - 1),
    )


@question(9)
def kv_heads_from_a_file(pick: Pick) -> Asked:
    """The matrix is [KV heads × head size, dim], at 2 bytes a number."""
    dim, head_dim, kv_heads = pick(2048, 4096), pick(64, 128), pick(2, 4, 8, 16)
    return (
        f"In a checkpoint of width {dim} with heads of {head_dim}, one k_proj takes "
        f"{2 * kv_heads * head_dim * dim:,} bytes, at two a number. How many KV heads are there?",
        kv_heads,
    )


@question(9)
def where_a_row_goes(pick: Pick) -> Asked:
    """Within its head, row i of the first half goes to 2i, and row i of the second to 2i + 1."""
    head_dim, row = pick(8, 16), pick(21, 26, 29, 35, 44)
    order = torch.arange(48).view(-1, 2, head_dim // 2).transpose(1, 2).flatten()
    return (
        f"You convert a q_proj with heads of {head_dim} from split halves to adjacent pairs. Which "
        f"row does row {row} become? Rows count from zero.",
        order.tolist().index(row),
    )


@question(9)
def start_of_a_tensor(pick: Pick) -> Asked:
    """The first 8 bytes are the table's length, lowest byte first. Offsets count from its end."""
    low, high, offset = pick(16, 64, 200), pick(1, 3, 12), pick(512, 4096, 10_000)
    return (
        f"A safetensors file begins with the bytes {low} and {high}, and then six zeros. A "
        f"tensor's data_offsets begin at {offset:,}. At which byte of the file does it start?",
        8 + int.from_bytes(bytes([low, high]), "little") + offset,
    )


@question(9)
def a_piece_of_down(pick: Pick) -> Asked:
    """A weight is [out, in], and Meta cuts down along its inputs, which are the neurons."""
    dim, neurons, files = pick(5120, 8192), pick(13_824, 22_016, 28_672), pick(2, 4, 8)
    return (
        f"A model of width {dim} with {neurons:,} neurons comes from Meta in {files} files. How "
        "many columns has the piece of the down matrix in one file?",
        span(neurons, 0, files)[1],
    )


@question(9)
def size_mismatch(pick: Pick) -> Asked:
    """Your k_proj had a head for every query head, which gives the head's size. The file's rows
    then give its KV heads."""
    heads, head_dim, kv_heads = pick(16, 32), pick(64, 128), pick(2, 4, 8)
    return (
        f"You built a model with {heads} query heads and as many KV heads. Loading fails: your "
        f"k_proj has {heads * head_dim} rows, and the file's has {kv_heads * head_dim}. What "
        "should num_key_value_heads be?",
        kv_heads,
    )


@question(10)
def loss_at_the_start(pick: Pick) -> Asked:
    """Small weights give every token the probability 1/V, so the loss is ln V."""
    vocab = pick(256, 4096, 32_000, 50_000, 128_000)
    return (
        f"What first loss do you expect from a well-initialized model with a vocabulary of "
        f"{vocab:,}?",
        float(-torch.zeros(vocab).log_softmax(-1)[0]),
    )


@question(10)
def first_adamw_step(pick: Pick) -> Asked:
    """On the first step m / √v is the gradient's sign, so w becomes w − η(sign + λw)."""
    start, gradient, rate, decay = pick(0.5, 2), pick(-30, -0.02, 7), pick(0.1, 0.2), pick(0.1, 0.5)
    return (
        f"A weight is {start}, and its gradient is {gradient}. What is it after AdamW's first "
        f"step, with a learning rate of {rate} and a weight decay of {decay}?",
        start - rate * (math.copysign(1, gradient) + decay * start),
    )


@question(10)
def clipped_entry(pick: Pick) -> Asked:
    """The whole vector is scaled by the limit over its length, so it keeps its direction."""
    gradient, limit = [pick(2, 3, 6), pick(-4, 8), pick(1, 12)], pick(0.5, 1, 2)
    return (
        f"A model's whole gradient is {gradient}, and it is clipped to a length of {limit}. What "
        "is its first entry then?",
        gradient[0] * limit / math.hypot(*gradient),
    )


@question(10)
def rate_in_the_warm_up(pick: Pick) -> Asked:
    """During the warm-up, the rate is peak × (s + 1) / W."""
    steps, step, peak = pick(1000, 2000, 4000), pick(4, 9, 19, 39), pick(0.002, 0.003, 0.005)
    recipe = Recipe(steps=steps, learning_rate=peak, warmup_share=0.1)
    return (
        f"The peak rate is {peak}, and the warm-up takes {steps // 10} steps. By the chapter's "
        f"schedule, what is the rate at step {step}, counted from zero?",
        recipe.rate_at(step),
    )


@question(10)
def gain_in_perplexity(pick: Pick) -> Asked:
    """Perplexity is the exponential of the loss, so a difference of losses is a ratio of
    perplexities."""
    perplexity, drop = pick(12, 20, 35, 60), pick(0.1, 0.25, 0.4, 0.7)
    return (
        f"A model's perplexity is {perplexity}. A new design lowers the loss by {drop}. What is "
        "the new design's perplexity?",
        perplexity * math.exp(-drop),
    )


@question(11)
def all_reduces_for_a_token(pick: Pick) -> Asked:
    """Two for each block and one for the embedding, however many ranks there are."""
    blocks = pick(16, 32, 40, 80, 126)
    return (
        f"A model of {blocks} blocks is cut over {pick(2, 4, 8)} ranks, its embedding too. How "
        "many all-reduces does one forward pass take?",
        2 * blocks + 1,
    )


@question(11)
def largest_world(pick: Pick) -> Asked:
    """The world size must divide the KV heads."""
    kv_heads, devices = pick(6, 8, 12, 20), pick(5, 7, 9)
    return (
        f"A model has {kv_heads} KV heads, and you have {devices} devices. With no copies of KV "
        "heads, what is the largest world size that you can use?",
        max(size for size in range(1, devices + 1) if kv_heads % size == 0),
    )


@question(11)
def cache_on_a_rank(pick: Pick) -> Asked:
    """A rank keeps only its own KV heads, so the cache is shared out with them."""
    layers, ranks, tokens = pick(32, 40, 80), pick(2, 4, 8), pick(2048, 4096, 8192)
    mine = llama(n_layers=layers, n_heads=span(8, 0, ranks)[1], head_dim=128)
    return (
        f"A model with {layers} layers and 8 KV heads of size 128 runs on {ranks} ranks. How many "
        f"MiB of cache has each rank for {tokens} tokens, at two bytes a number?",
        kv_cache_bytes(mine, tokens) // 2**20,
    )


@question(11)
def one_ranks_part(pick: Pick) -> Asked:
    """With a row cut, a rank multiplies its slice of x by its rows. That is only a part of the
    sum, until the all-reduce."""
    x, column = [pick(1, 2), pick(3, 5), pick(2, 4), pick(1, 6)], [2, pick(1, 7), pick(3, 4), 5]
    start, end = span(len(x), 1, 2)
    return (
        f"In y = xW, x is {x} and W's first column is {column}. W is cut by row over two ranks. "
        "What does the second rank put into the all-reduce for y's first entry?",
        int(torch.tensor(x[start:end]) @ torch.tensor(column[start:end])),
    )


@question(11)
def time_for_a_token(pick: Pick) -> Asked:
    """The ranks share the reading, and each of the two all-reduces in a block adds its wait."""
    alone, blocks, ranks, wait = pick(40, 64, 80), pick(40, 80), pick(4, 8), pick(10, 50, 200)
    return (
        f"One device takes {alone} ms for a token, all of it spent reading {blocks} blocks. How "
        f"many ms do {ranks} ranks take, if each of the blocks' all-reduces waits {wait} µs?",
        alone / ranks + 2 * blocks * wait / 1000,
    )


@question(12)
def limit_of_decoding(pick: Pick) -> Asked:
    """Each token reads every weight once, so divide the bandwidth by the weights' bytes."""
    billions, bits, bandwidth = pick(1, 3, 8, 70), pick(4, 8, 16), pick(50, 100, 400, 2000)
    return (
        f"A model has {billions} billion parameters of {bits} bits, and memory delivers "
        f"{bandwidth} GB a second. At most how many tokens a second can one user get?",
        bandwidth / (billions * bits / 8),
    )


@question(12)
def corner_of_the_roofline(pick: Pick) -> Asked:
    """At two bytes a weight, each token in the pass earns one FLOP for a byte. The corner is where
    that reaches the peak over the bandwidth."""
    bandwidth, peak = pick(100, 500, 2000), pick(20, 60, 300)
    return (
        f"A device reads {bandwidth} GB and computes {peak} trillion FLOPs a second. With weights "
        "of two bytes, at how many tokens a pass does arithmetic become the limit?",
        peak * 1e12 / (bandwidth * 1e9),
    )


@question(12)
def online_denominator(pick: Pick) -> Asked:
    """Rescale the old sum by e^(old maximum − new maximum), and add e⁰ for the new score."""
    largest, total, rise = pick(2, 5, 30), pick(1.5, 2.5, 4), pick(1, 2, 3)
    return (
        f"An online softmax has a running maximum of {largest} and a denominator of {total}. The "
        f"score {largest + rise} arrives. What is the denominator now?",
        total * math.exp(-rise) + 1,
    )


@question(12)
def stored_as_int8(pick: Pick) -> Asked:
    """The scale is the largest absolute value over 127. Divide by it, and round."""
    row = [pick(0.11, 0.23, 0.31), -pick(0.6, 0.9, 1.2), pick(0.4, 0.5)]
    return (
        f"The row {row} is quantized to whole numbers up to 127, with one scale. Which number "
        "stands for its first weight?",
        round(row[0] / max(map(abs, row)) * 127),
    )


@question(12)
def size_of_the_scores(pick: Pick) -> Asked:
    """Each head has seq × seq scores. FlashAttention computes them all, and never stores them."""
    heads, tokens = pick(8, 16, 32), pick(8192, 16_384, 32_768)
    return (
        f"Plain attention with {heads} heads reads {tokens:,} tokens in one pass. How many GiB do "
        "one layer's scores take, at two bytes each?",
        heads * tokens**2 * 2 // 2**30,
    )
