"""Questions on chapters 13 and 14."""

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
