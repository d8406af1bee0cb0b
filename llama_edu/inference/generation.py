"""The generation loop: one pass over the prompts, then one token at a time (chapter 8)."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from llama_edu.accounting.memory import format_bytes, kv_cache_bytes, tokens_at_once, weight_bytes
from llama_edu.device import memory_capacity
from llama_edu.errors import LlamaEduError, require_int, require_model
from llama_edu.inference.sampling import Sampler
from llama_edu.model.cache import KVCache
from llama_edu.model.transformer import LlamaTransformer

PREFILL_CHUNK = 512  # tokens of a prompt in one pass, at most: its scores grow with the square
MAX_PROMPT = 2**16  # tokens, unless the model was trained on more: time grows with the square
GROUP_BYTES = 2**28  # a batch may always take this much


def generate(
    model: LlamaTransformer,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    stop_ids: Iterable[int] | None = None,
    seed: int | None = None,
) -> list[list[int]]:
    """The new ids for each prompt, up to but without its stop id.

    `stop_ids=None` takes the checkpoint's own, and `()` never stops.
    """
    sampler = Sampler(temperature=temperature, top_k=top_k, top_p=top_p)
    require_model(model)
    _check_prompts(prompts, model.args.vocab_size)
    outputs: list[list[int]] = [[] for _ in prompts]
    for row, token in stream_tokens(model, prompts, max_new_tokens, sampler, stop_ids, seed):
        outputs[row].append(token)
    return outputs


@torch.inference_mode()
def stream_tokens(
    model: LlamaTransformer,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    sampler: Sampler,
    stop_ids: Iterable[int] | None = None,
    seed: int | None = None,
    *,
    cache: KVCache | None = None,
) -> Iterator[tuple[int, int]]:
    """Yields (row, token) as each token is chosen. A `cache` holds the start of a single prompt."""
    require_int("max_new_tokens", max_new_tokens, minimum=0)
    stops, generator = _stop_set(model, stop_ids), _generator(seed, model.device)
    if not prompts or not max_new_tokens:
        return
    longest = max(len(prompt) for prompt in prompts)
    if longest > (limit := prompt_limit(model)):
        raise LlamaEduError(
            f"A prompt has {longest:,} tokens, and the limit is {limit:,}. Shorten it."
        )
    size = _rows_at_once(model, longest + max_new_tokens)
    for first in range(0, len(prompts), size):
        group = prompts[first : first + size]
        for row, token in _continue(model, group, max_new_tokens, sampler, stops, generator, cache):
            yield first + row, token


def _continue(
    model: LlamaTransformer,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    sampler: Sampler,
    stops: set[int],
    generator: torch.Generator | None,
    cache: KVCache | None,
) -> Iterator[tuple[int, int]]:
    # Pad on the left, so that every row's next token lands in the same slot.
    longest = max(len(prompt) for prompt in prompts)
    pads = [longest - len(prompt) for prompt in prompts]
    padded = [[0] * pad + list(prompt) for pad, prompt in zip(pads, prompts, strict=True)]
    tokens = torch.tensor(padded, device=model.device)
    padding = torch.tensor(pads, device=model.device) if any(pads) else None
    cache = cache or new_cache(model, len(prompts), longest + max_new_tokens)
    tokens = tokens[:, cache.length :]
    at_once = min(PREFILL_CHUNK, tokens_at_once(model.args, len(prompts), longest))
    running = list(range(len(prompts)))
    for _ in range(max_new_tokens):
        for chunk in tokens.split(at_once, dim=1):
            positions, mask = skip_padding(padding, cache.length, chunk.shape[1])
            stream = model.run_layers(chunk, cache=cache, positions=positions, mask=mask)
        tokens = sampler.pick(model.unembed(stream[:, -1]), generator)[:, None]
        chosen = tokens[:, 0].tolist()
        running = [row for row in running if chosen[row] not in stops]
        if not running:
            return
        for row in running:
            yield row, chosen[row]


def skip_padding(
    padding: Tensor | None, start: int, seq: int
) -> tuple[Tensor | None, Tensor | None]:
    """Positions [batch, seq] and a mask [batch, seq, total] that treat each row as if alone."""
    if padding is None:
        return None, None
    slots = torch.arange(start + seq, device=padding.device)
    queries, first_real = slots[start:, None], padding[:, None, None]
    # A pad reads only itself; nothing else reads it.
    mask = (slots <= queries) & ((slots >= first_real) | (slots == queries))
    return (slots[start:] - padding[:, None]).clamp(min=0), mask


def prompt_limit(model: LlamaTransformer) -> int:
    return max(MAX_PROMPT, model.args.max_seq_len)


def _rows_at_once(model: LlamaTransformer, length: int) -> int:
    """Once a batch's cache outweighs the weights, a larger batch is hardly faster."""
    dtype = model.embedding.weight.dtype
    sampling = 32 * model.args.vocab_size  # a row of logits, sorted and turned into probabilities
    per_row = kv_cache_bytes(model.args, length, 1, dtype) + sampling
    return max(1, max(GROUP_BYTES, weight_bytes(model.args, dtype)) // per_row)


def _check_prompts(prompts: Sequence[Sequence[int]], vocab_size: int) -> None:
    if not isinstance(prompts, list | tuple) or not all(
        isinstance(prompt, list | tuple) for prompt in prompts
    ):
        raise LlamaEduError(
            "prompts must be a list of lists of token ids, such as [tokenizer.encode(text)]. "
            "To pass text, use complete()."
        )
    for row, prompt in enumerate(prompts):
        if not prompt:
            raise LlamaEduError(f"Prompt {row} is empty. A model needs a token to continue from.")
        for token in prompt:
            require_int(f"A token id in prompt {row}", token, minimum=0)
            if token >= vocab_size:
                raise LlamaEduError(
                    f"Token id {token} in prompt {row} is out of range: this model's ids run "
                    f"from 0 to {vocab_size - 1}."
                )


def _stop_set(model: LlamaTransformer, stop_ids: Iterable[int] | None) -> set[int]:
    if not isinstance(stop_ids, Iterable | None):
        raise LlamaEduError(f"stop_ids is {stop_ids!r}, but must be a list of token ids.")
    stops = list(model.stop_ids if stop_ids is None else stop_ids)
    for token in stops:
        require_int("A stop id", token, minimum=0)
    return set(stops)


def _generator(seed: int | None, device: torch.device) -> torch.Generator | None:
    if seed is None:
        return None
    require_int("seed", seed, minimum=0)
    return torch.Generator(device).manual_seed(int(seed) % 2**64)


def new_cache(model: LlamaTransformer, batch_size: int, length: int) -> KVCache:
    needed = kv_cache_bytes(model.args, length, batch_size, model.embedding.weight.dtype)
    if needed > (capacity := memory_capacity(model.device)):
        raise LlamaEduError(
            f"A cache for {batch_size} x {length:,} tokens takes {format_bytes(needed)}, and "
            f"{model.device} has {format_bytes(capacity)}. Lower max_new_tokens."
        )
    return model.new_cache(batch_size, length)
