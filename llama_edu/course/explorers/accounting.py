"""Explorers for chapter 7."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import ipywidgets as widgets
import torch

from llama_edu.accounting.differences import differences
from llama_edu.accounting.memory import kv_cache_bytes, weight_bytes
from llama_edu.accounting.parameters import count_parameters
from llama_edu.checkpoints.config import parse_config
from llama_edu.checkpoints.files import MAX_CONFIG_BYTES, parse_json
from llama_edu.checkpoints.presets import PRESETS
from llama_edu.checkpoints.settings import Config
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import accounting
from llama_edu.errors import LlamaEduError

GIB = 2**30
# The browser rounds a slider's value to its step and range, and sends the result back. So every
# valid size is on a step, the steps never change, and a range only ever grows.
SLIDERS = {  # field: label, lowest, highest, step
    "dim": ("width H", 1, 16384, 1),
    "n_layers": ("layers L", 1, 128, 1),
    "ffn_dim": ("FFN width I", 1, 65536, 1),
    "vocab_size": ("vocabulary V", 1, 262144, 1),
    "n_heads": ("query heads", 1, 128, 1),
    "n_kv_heads": ("KV heads", 1, 128, 1),
    "head_dim": ("head size", 2, 256, 2),
}
DTYPES = {"float32": torch.float32, "float16": torch.float16, "int8": torch.int8}


class ChosenModel(Explorer):
    """An explorer of a preset, or of a config that the learner pastes or uploads."""

    def __init__(
        self, live: Any, update: Callable[..., str], settings: dict[str, Any], preset: str
    ) -> None:
        self.config, self.name = Config(args=PRESETS[preset]), preset
        self.preset = controls.menu("model", controls.names(PRESETS), preset)
        self.pasted = widgets.Textarea(
            placeholder="a config.json or params.json", rows=1, **controls.look("or paste")
        )
        self.upload = widgets.FileUpload(accept=".json", description="or upload")
        for source, handler in [
            (self.preset, self._on_preset),
            (self.pasted, self._on_paste),
            (self.upload, self._on_upload),
        ]:
            source.observe(handler, names="value")
        super().__init__(live, update, settings, extras=[self.preset, self.pasted, self.upload])

    def about(self) -> list[str]:
        return [] if self.name in PRESETS else [f"From {self.name}.", *self.config.assumptions]

    def choose(self, config: Config, name: str) -> None:
        self.config, self.name = config, name
        self.redraw()

    def _on_preset(self, change: Any) -> None:
        if change.new is not None:
            self.choose(Config(args=PRESETS[change.new]), change.new)

    # Both are emptied once read: a value that does not change raises no event, so the same
    # config could not be given twice.
    def _on_paste(self, change: Any) -> None:
        if change.new.strip() and self._read(change.new, "the pasted text"):
            self.pasted.value = ""

    def _on_upload(self, change: Any) -> None:
        if isinstance(change.new, dict):  # ipywidgets 7
            for name, file in change.new.items():
                self._read(file["content"], f"the file {name}")
            change.new.clear()
            return
        for file in change.new:
            self._read(bytes(file["content"]), f"the file {file['name']}")
            self.upload.value = ()

    def _read(self, data: bytes | str, name: str) -> bool:
        subject = name[0].upper() + name[1:]
        try:
            if len(data) > MAX_CONFIG_BYTES:
                raise LlamaEduError(f"{subject} is over 1 MiB, so it is not a config.")
            config = parse_config(parse_json(data, subject), subject)
        except LlamaEduError as error:
            self.refuse(str(error))
            return False
        self.preset.value = None
        self.choose(config, name)
        return True


class ModelDesigner(ChosenModel):
    def __init__(self, preset: str = "Llama-2-7B") -> None:
        args = PRESETS[preset]
        settings = {
            field: controls.slider(label, getattr(args, field), *span)
            for field, (label, *span) in SLIDERS.items()
        }
        settings["tie_embeddings"] = controls.tick("tied embeddings", args.tie_embeddings)
        live = accounting.breakdown(list(asdict(count_parameters(args))))
        super().__init__(live, self._count, settings, preset)

    def _count(self, **sizes: Any) -> str:
        start = self.config.args  # it also holds what no slider shows: biases etc.
        if any(getattr(start, field) != size for field, size in sizes.items()):
            self.preset.value = None  # it is no longer that model, which can now be chosen again
        args = start.replace(**sizes, sliding_layers=None)
        count = count_parameters(args)
        self.live(asdict(count))
        notes = [f"A token uses {count.active:,} of them."] if args.ffn else []
        if unlike := differences(args):
            notes += ["Unlike Llama 3:", *unlike]
        return " ".join(self.about() + notes)

    def choose(self, config: Config, name: str) -> None:
        with self.one_redraw():
            super().choose(config, name)
            for field, control in self.controls.items():
                value = getattr(config.args, field)
                if field in SLIDERS:
                    control.max = max(control.max, value)
                control.value = value


class _DoesItFit(ChosenModel):
    def __init__(self) -> None:
        settings = {
            "dtype": controls.menu("dtype", controls.names(DTYPES) | {"int8": "8-bit"}, "float16"),
            "batch": controls.slider("batch", 1, 1, 64),
            "context": controls.steps("context", 8192, [2**p for p in range(9, 18)]),
            "memory": controls.steps("device, GiB", 24, [4, 8, 12, 16, 24, 32, 48, 80, 160, 640]),
        }
        super().__init__(accounting.fit(), self._weigh, settings, "Llama-3.1-8B")

    def _weigh(self, dtype: str, batch: int, context: int, memory: int) -> str:
        args, notes = self.config.args, self.about()
        cache_dtype = torch.float32 if dtype == "float32" else torch.float16
        cache = kv_cache_bytes(args, context, batch, cache_dtype)
        self.live(weight_bytes(args, DTYPES[dtype]), cache, memory * GIB)
        if context > args.max_seq_len:
            notes.append(
                f"That context is longer than the {args.max_seq_len:,} tokens that this model is "
                "made for, whether or not it fits."
            )
        if dtype == "int8":
            notes.append("With 8-bit weights the cache stays in float16.")
        return " ".join(notes)


def does_it_fit() -> Explorer:
    return _DoesItFit()
