"""The ways in which a config says which layers have a sliding window, and how wide it is."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llama_edu.checkpoints.settings import MAX_LENGTH, Settings
from llama_edu.errors import LlamaEduError, require_int

FULL, SLIDING = LAYER_TYPES = "full_attention", "sliding_attention"


class Style(NamedTuple):
    read: Callable[[Settings, int], dict[str, Any]]  # the file and its layers -> ModelArgs' fields
    write: Callable[[list[int | None]], dict[str, Any]]  # each layer's window -> the file's keys


def _read(file: Settings, n_layers: int, first_layer: Callable[[], int] = int) -> dict[str, Any]:
    if file.raw.get("sliding_window", "absent") is None:
        return {}
    window = file.size("sliding_window", MAX_LENGTH, default=4096)
    if file.has("layer_types"):
        types = file.raw["layer_types"]
        is_known = isinstance(types, list) and all(name in LAYER_TYPES for name in types)
        if not is_known or len(types) != n_layers:
            raise LlamaEduError(f"layer_types must list {n_layers} entries out of {LAYER_TYPES}.")
        layers = tuple(i for i in range(n_layers) if types[i] == SLIDING)
    else:
        layers = tuple(range(first_layer(), n_layers))
    if not layers:
        return {}
    return {"sliding_window": window, "sliding_layers": layers if len(layers) < n_layers else None}


def _read_qwen(file: Settings, n_layers: int) -> dict[str, Any]:
    def first_layer() -> int:
        first = file.assume("max_window_layers", 28)
        require_int("max_window_layers", first, minimum=0)
        return int(first)

    return _read(file, n_layers, first_layer) if file.flag("use_sliding_window") else {}


def _write(windows: list[int | None]) -> dict[str, Any]:
    return {"sliding_window": next(filter(None, windows), None)}


def _write_qwen(windows: list[int | None]) -> dict[str, Any]:
    return _write(windows) | {
        "use_sliding_window": any(windows),
        "max_window_layers": next((i for i, w in enumerate(windows) if w), len(windows)),
        "layer_types": [SLIDING if window else FULL for window in windows],
    }


NONE = Style(lambda file, n_layers: {}, lambda windows: {})
MISTRAL = Style(_read, _write)
QWEN = Style(_read_qwen, _write_qwen)
MIXTRAL = Style(lambda file, n: _read(file, n) if file.has("sliding_window") else {}, _write)
QWEN_MOE = Style(lambda file, n: _read(file, n) if file.flag("use_sliding_window") else {}, _write)
