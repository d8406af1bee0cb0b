"""Explorers for chapter 13."""

from collections.abc import Sequence

from llama_edu.course.byte_pairs import Pair, cut, ranks_of
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import tokenizers
from llama_edu.errors import LlamaEduError

MAX_BYTES = 120


def _read(typed: str) -> tuple[str, str]:
    """The text that fits, and a note if that is not all."""
    if not typed.strip():
        raise LlamaEduError("Type some text, then press Enter.")
    text = typed[:MAX_BYTES].encode(errors="replace")[:MAX_BYTES].decode(errors="ignore")
    return text, f"Only the first {MAX_BYTES} bytes are used." if len(text) < len(typed) else ""


def merge_steps(merges: Sequence[Pair], text: str) -> Explorer:
    live, ranks = tokenizers.merge_steps(), ranks_of(merges)

    def update(text: str, done: int) -> str:
        text, note = _read(text)
        tokens = cut(text, ranks, done)
        last = next((pair for pair in reversed(merges[:done]) if b"".join(pair) in tokens), None)
        live(tokens, done, last)
        return note

    done = controls.slider("merges done", min(12, len(merges)), 0, len(merges))
    settings = {"text": controls.text(text), "done": done}
    return Explorer(live, update, settings, extras=[controls.player(done)])


def vocabulary_sizes(merges: Sequence[Pair], text: str) -> Explorer:
    whole, ranks = 256 + len(merges), ranks_of(merges)
    sizes = [*(size for size in (2**p for p in range(8, 19)) if size < whole / 1.6), whole]
    live = tokenizers.vocabulary_sizes(sizes)

    def update(text: str, size: int) -> str:
        text, note = _read(text)
        all_cuts, chosen = [cut(text, ranks, n - 256) for n in sizes], sizes.index(size)
        live(all_cuts[chosen], [len(tokens) for tokens in all_cuts], chosen)
        return note

    size = controls.steps("vocabulary", sizes[len(sizes) // 2 - 1], sizes)
    return Explorer(live, update, {"text": controls.text(text), "size": size})
