"""Questions on chapters 13 to 17."""

import math

from llama_edu.course.quizzes.question import Asked, Pick, question


@question(13)
def bytes_in_a_text(pick: Pick) -> Asked:
    """An English letter takes one byte, a Chinese character three, and an emoji four."""
    letters, characters, emoji = pick(8, 15, 30), pick(2, 5, 12), pick(2, 3, 6)
    return (
        f"A text has {letters} English letters, {characters} common Chinese characters and {emoji} "
        "emoji like the llama. How many tokens is it before any merge?",
        len(("a" * letters + "羊" * characters + "🦙" * emoji).encode()),
    )


@question(13)
def merges_in_a_vocabulary(pick: Pick) -> Asked:
    """The 256 bytes and the special tokens are there from the start. Each merge adds one token."""
    size, special = pick(1024, 8000, 32000, 50000), pick(3, 17, 100)
    return (
        f"A byte-level vocabulary has {size:,} tokens, of which {special} are special. How many "
        "merges made it?",
        size - 256 - special,
    )


@question(13)
def count_of_a_pair(pick: Pick) -> Asked:
    """The pair stands twice in banana and once in band, and not at all in nab."""
    words = {"banana": pick(2, 3, 7), "band": pick(4, 5, 9), "nab": pick(6, 8)}
    listed = ", ".join(f"{word} {times} times" for word, times in words.items())
    return (
        f"A text has {listed}. What is the count of the pair a + n?",
        sum(word.count("an") * times for word, times in words.items()),
    )


@question(13)
def text_in_a_context(pick: Pick) -> Asked:
    """The context holds so many tokens, and each stands for more characters than it did."""
    context, before, after = pick(2000, 4000, 8000), pick(2.5, 3.0, 3.25), pick(3.75, 4.0, 4.5)
    return (
        f"A context holds {context:,} tokens. A new tokenizer goes from {before} characters a "
        f"token to {after}. How many more characters fit?",
        context * (after - before),
    )


@question(13)
def surprise_for_a_byte(pick: Pick) -> Asked:
    """The logarithm of the perplexity is the surprise for a token. Share that among its bytes."""
    perplexity, size = pick(8, 15, 20, 40), pick(2, 3.5, 4.5)
    return (
        f"A model has a perplexity of {perplexity}, with tokens of {size} bytes on average. What "
        "is its surprise for each byte?",
        math.log(perplexity) / size,
    )


@question(14)
def tokens_that_count(pick: Pick) -> Asked:
    """Each reply counts with its end marker. The system's and the user's tokens do not."""
    system, turns, asked, reply = pick(12, 20), pick(2, 3, 5), pick(9, 14), pick(6, 11, 30)
    return (
        f"A talk has a system turn of {system} tokens, and then {turns} rounds, each with "
        f"{asked} tokens before the assistant speaks and a reply of {reply}, not counting its end "
        "marker. How many tokens does the loss count?",
        turns * (reply + 1),
    )


@question(14)
def size_of_an_adapter(pick: Pick) -> Asked:
    """A is rank × in, and B is out × rank."""
    inputs, outputs, rank = pick(2048, 4096), pick(1024, 4096, 14336), pick(4, 8, 64)
    return (
        f"A layer has {inputs:,} inputs and {outputs:,} outputs. How many parameters has an "
        f"adapter of rank {rank} on it?",
        rank * inputs + outputs * rank,
    )


@question(14)
def merged_entry(pick: Pick) -> Asked:
    """The entry gains the scale times the dot product of B's row and A's column."""
    weight, b, a, scale = (
        pick(0.5, -1.5),
        pick([1, 2], [3, -1]),
        pick([0.5, 2], [4, 1]),
        pick(0.5, 2),
    )
    return (
        f"An entry of W is {weight}. Its row of B is {b}, its column of A is {a}, and the scale is "
        f"{scale}. What is the entry after merging?",
        float(weight + scale * (b[0] * a[0] + b[1] * a[1])),
    )


@question(14)
def memory_for_tuning(pick: Pick) -> Asked:
    """A frozen weight takes its own four bytes. A trained one has a gradient and two running
    means as well, which makes sixteen."""
    billions, millions = pick(1, 3, 8), pick(20, 50, 160)
    return (
        f"You tune a frozen model of {billions} billion parameters with an adapter of {millions} "
        "million, with AdamW and four bytes a number. How many GB is that, without activations?",
        4 * billions + 16 * millions / 1000,
    )


@question(14)
def loss_on_a_preference(pick: Pick) -> Asked:
    """The margin is β times the difference of the two moves, and the loss is −ln of its sigmoid."""
    gain, drop, beta = pick(1, 2, 4), pick(0.5, 3, 6), pick(0.1, 0.5)
    return (
        f"Since tuning began, the preferred reply's log-probability has risen by {gain}, and the "
        f"other's has fallen by {drop}. With a beta of {beta}, what is DPO's loss?",
        math.log1p(math.exp(-beta * (gain + drop))),
    )


@question(15)
def weight_of_an_expert(pick: Pick) -> Asked:
    """The two best scores are rescaled to add up to 1."""
    best, second = pick(0.4, 0.45, 0.5), pick(0.25, 0.3, 0.35)
    return (
        f"A router's two best scores are {best} and {second}. It chooses both, and rescales. "
        "What weight has the first?",
        best / (best + second),
    )


@question(15)
def total_of_a_mixture(pick: Pick) -> Asked:
    """The FFNs are there once for each expert, and all the rest only once."""
    whole, ffn, count = pick(6, 7, 8), pick(3.5, 4.5, 5.5), pick(4, 8, 16)
    return (
        f"A dense model has {whole} billion parameters, {ffn} billion of them in FFNs. Each FFN "
        f"becomes {count} experts of its own size. How many billion has it now, without routers?",
        whole + (count - 1) * ffn,
    )


@question(15)
def memory_of_a_mixture(pick: Pick) -> Asked:
    """Any token may choose any expert, so all must be there. The active count plays no part."""
    total, active, bits = pick(30, 47, 108), pick(3, 13, 17), pick(4, 8, 16)
    return (
        f"A model has {total} billion parameters, {active} billion of them active, at {bits} bits "
        "each. How many GB do its weights need?",
        total * bits / 8,
    )


@question(15)
def tokens_for_an_expert(pick: Pick) -> Asked:
    """Each token makes k jobs, and an even load shares them among all the experts."""
    tokens, k, count = pick(512, 1024, 4096), pick(2, 4, 8), pick(16, 64, 128)
    return (
        f"A pass has {tokens:,} tokens, and each chooses {k} of {count} experts. With an even "
        "load, how many tokens does one expert get?",
        tokens * k // count,
    )


@question(15)
def loss_of_two_experts(pick: Pick) -> Asked:
    """Multiply each expert's load by its mean score, add the two, and multiply by 2 experts."""
    load, score = pick(0.7, 0.8, 0.9), pick(0.6, 0.65, 0.75)
    return (
        f"Of two experts, the first has {load} of the load and a mean score of {score}. What is "
        "the balance loss?",
        2 * (load * score + (1 - load) * (1 - score)),
    )


@question(16)
def saving_of_a_latent(pick: Pick) -> Asked:
    """GQA keeps a key and a value for each KV head. MLA keeps one latent and one turned key."""
    heads, size, rank, turned = pick(8, 16), pick(64, 128), pick(256, 384, 512), pick(32, 64)
    return (
        f"A layer has {heads} KV heads of size {size}. How many times smaller is its cache with a "
        f"latent of {rank}, and {turned} channels for RoPE?",
        2 * heads * size / (rank + turned),
    )


@question(16)
def score_from_a_latent(pick: Pick) -> Asked:
    """The absorbed query is q's dot product with the column. Multiply that by the latent."""
    q, up, latent = [pick(1, 2, 3), pick(1, 4)], [pick(2, 5), pick(-1, 3)], pick(2, 3, 4)
    return (
        f"A query is {q}. Its head's up-projection is the one column {up}, and a token's latent is "
        f"{latent}. What is the score, before any scaling?",
        (q[0] * up[0] + q[1] * up[1]) * latent,
    )


@question(16)
def view_in_a_chunk(pick: Pick) -> Asked:
    """It reads from the start of its chunk up to itself."""
    chunk, position = pick(100, 250, 500), pick(1003, 1260, 2499)
    return (
        f"A layer has chunks of {chunk} tokens. How many keys does the token at position "
        f"{position:,} read? Positions count from zero.",
        position % chunk + 1,
    )


@question(16)
def share_with_local_layers(pick: Pick) -> Asked:
    """A global layer keeps the whole context, and a local one only its window."""
    whole, local = pick(4, 8, 12), pick(24, 36, 40)
    window, context = pick(1024, 4096), pick(32768, 65536)
    return (
        f"A model has {whole} global layers, and {local} with a window of {window:,}. At a context "
        f"of {context:,}, what percentage of the all-global cache does it need?",
        100 * (whole * context + local * window) / ((whole + local) * context),
    )


@question(16)
def sharpening_of_yarn(pick: Pick) -> Asked:
    """q and k are each made 1 + 0.1 ln(factor) times as long, so a score grows by the square."""
    factor = pick(2, 4, 8, 16, 32)
    return (
        f"YaRN stretches a context {factor} times. By how much does it multiply a score?",
        (1 + 0.1 * math.log(factor)) ** 2,
    )


@question(17)
def yield_of_a_pass(pick: Pick) -> Asked:
    """One token is certain, and each guess adds the chance that it and all before it hold."""
    count, chance = pick(2, 3, 4), pick(0.4, 0.6, 0.9)
    return (
        f"A draft has {count} guesses, each right with a chance of {chance}. How many tokens does "
        "a pass give, on average?",
        sum(chance**n for n in range(count + 1)),
    )


@question(17)
def chance_to_be_kept(pick: Pick) -> Asked:
    """Over all guesses, it is the overlap: the sum of the smaller of each token's two chances."""
    p, q = pick(0.2, 0.35, 0.5), pick(0.6, 0.75, 0.9)
    return (
        f"There are two tokens. The model gives the first {p}, and the draft gives it {q}. What "
        "is the chance that a sampled guess is kept?",
        p + (1 - q),
    )


@question(17)
def passes_in_static_batches(pick: Pick) -> Asked:
    """Each batch takes as long as its longer text."""
    lengths = [pick(5, 30), pick(10, 20, 50), pick(8, 40), pick(15, 25)]
    return (
        f"Four requests need {lengths} tokens, and are served in that order, in static batches of "
        "two. How many passes does it take?",
        max(lengths[:2]) + max(lengths[2:]),
    )


@question(17)
def unused_on_a_page(pick: Pick) -> Asked:
    """Only the last page has room to spare."""
    page, length = pick(16, 32), pick(70, 101, 250, 333)
    return (
        f"A paged cache has pages of {page} tokens. How many places lie unused for a text of "
        f"{length} tokens?",
        -length % page,
    )


@question(17)
def size_in_four_bits(pick: Pick) -> Asked:
    """Each weight takes 4 bits and its share of a scale, and a byte has 8."""
    billions, group = pick(3, 8, 70), pick(32, 64, 128)
    return (
        f"{billions} billion weights take four bits each, with a scale of sixteen bits for every "
        f"{group}. How many GB is that?",
        billions * (4 + 16 / group) / 8,
    )
