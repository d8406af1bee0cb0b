"""More tokens for each pass: drafts and batches, beside transformers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import llama_edu as le
from benchmarks.measuring import interleaved, row, seconds
from llama_edu.course.chapter import PASSAGE
from llama_edu.course_model import COURSE_MODEL
from llama_edu.device import pick_device

COUNT, BATCH = 64, 16
COPYING = f"Original: {PASSAGE}\n\nExact copy: Llamas live high"
# Greedy text from so small a model soon loops, which flatters look-up. Sampled text does not.
FREE = {"free, greedy": ("The history of bread begins", 0.0), "free, sampled": (PASSAGE, 0.8)}


def serving() -> None:
    """Tokens a second in float32, from the call to the 64th token, so with the prompt's time."""
    import transformers

    fast = le.accelerate(le.load_model(COURSE_MODEL, dtype=torch.float32))
    peer: Any = transformers.AutoModelForCausalLM.from_pretrained(COURSE_MODEL, dtype=torch.float32)
    peer, encode = peer.to(pick_device()), le.load_tokenizer(COURSE_MODEL).encode

    def ours(prompts: list[list[int]], **options: Any) -> int:
        return sum(map(len, le.generate(fast, prompts, COUNT, stop_ids=(), seed=0, **options)))

    def theirs(prompts: list[list[int]], **options: Any) -> int:
        tokens = torch.tensor(prompts, device=peer.device)
        lengths = {"min_new_tokens": COUNT, "max_new_tokens": COUNT}
        written = peer.generate(
            tokens, attention_mask=torch.ones_like(tokens), **lengths, pad_token_id=0, **options
        )
        return int(written[:, tokens.shape[1] :].numel())

    def rate(write: Callable[[], int]) -> float:
        counts: list[int] = []
        time = seconds(lambda: counts.append(write()))
        return counts[0] / time

    copying, passage = [encode(COPYING)], encode(PASSAGE)
    batch = [passage[start : start + 8] for start in range(BATCH)]
    looking = partial(ours, copying, draft="lookup")
    pairs = {
        "copying: look-up, no draft": (looking, partial(ours, copying)),
        "copying: look-up, transformers' look-up": (
            looking,
            partial(theirs, copying, prompt_lookup_num_tokens=10),
        ),
        f"batch of {BATCH}: ours, transformers": (partial(ours, batch), partial(theirs, batch)),
    }
    for name, (text, temperature) in FREE.items():
        plain = partial(ours, [encode(text)], temperature=temperature)
        pairs[f"{name}: look-up, no draft"] = (partial(plain, draft="lookup"), plain)
    measures: dict[str, Callable[[], float]] = {
        f"{name}{side}": partial(rate, pair[side])
        for name, pair in pairs.items()
        for side in (0, 1)
    }
    speeds = interleaved(measures, rounds=5)
    for name in pairs:
        first, second = speeds[f"{name}0"], speeds[f"{name}1"]
        row(name, f"{first:.1f}", f"{second:.1f}", f"{first / second:.2f}")
