"""When a folder lacks a file that we need: what it holds instead, and the way out."""

from fnmatch import fnmatchcase
from pathlib import Path

from llama_edu.checkpoints.hub import HubError, HubRepo
from llama_edu.checkpoints.locations import Location
from llama_edu.errors import LlamaEduError

ADAPTER = "adapter_config.json"
MERGE = "Merge it into its base model with peft's merge_and_unload(), save that, and load it."
ATTACH = "Load it with load_model(base, adapter=...)."
_LORA = "part of a LoRA adapter, which holds only changes to another model"
_ORIGINAL = "Load the safetensors release that it was made from."
_CONVERT_TOKENIZER = (
    "Copy tokenizer.json from the model's Hugging Face release, or have transformers write it: "
    "AutoTokenizer.from_pretrained(folder).save_pretrained(folder)."
)

# A file's pattern, what such a file is, and the way out. The first that matches is told.
_INSTEAD_OF_A_MODEL = [
    (ADAPTER, _LORA, ATTACH),
    ("adapter_model.*", _LORA, ATTACH),
    ("*.gguf", "a GGUF file, the format of llama.cpp and Ollama", _ORIGINAL),
    ("*.onnx", "an ONNX graph", _ORIGINAL),
    ("tf_model*.h5", "TensorFlow's weights", _ORIGINAL),
    ("flax_model*.msgpack", "Flax's weights", _ORIGINAL),
    ("snapshots/", "the hub's cache of a model", "Pass the hub id, or a folder in snapshots."),
    ("*/config.json", "a model in a subfolder", "Pass that subfolder."),
    ("*/params.json", "a model in a subfolder", "Pass that subfolder."),
]
_INSTEAD_OF = {
    "config": [
        (pattern, "weights alone", "Copy the config from the model's release.")
        for pattern in ("*.safetensors", "*.pth", "pytorch_model*.bin")
    ],
    "weights": [
        ("*-of-*", "a shard without its index", "Download the .index.json file too."),
        ("consolidated.*", "weights in Meta's layout", "Keep params.json and not config.json."),
        *_INSTEAD_OF_A_MODEL,
        ("*.safetensors", "weights under another name", "Rename the file to model.safetensors."),
        ("*.pt", "a torch file of unknown layout", "Write the model with save_model instead."),
    ],
    "Meta's weights": [
        ("model*.safetensors", "weights in Hugging Face's layout", "Copy its config.json too."),
        *_INSTEAD_OF_A_MODEL,
    ],
    "tokenizer": [
        ("tokenizer.model*", "a SentencePiece or tiktoken vocabulary", _CONVERT_TOKENIZER),
        ("tekken.json", "Mistral's own tokenizer format", _CONVERT_TOKENIZER),
        ("merges.txt", "a tokenizer in GPT-2's older format", _CONVERT_TOKENIZER),
    ],
}


def lacking(location: Location, kind: str, filename: str) -> LlamaEduError:
    start, present = f"{location.name} has no {filename}.", location.listing()
    is_a_model = "config.json" in present or "params.json" in present
    for pattern, what, way_out in ([] if is_a_model else _INSTEAD_OF_A_MODEL) + _INSTEAD_OF[kind]:
        for name in present:
            if fnmatchcase(name, pattern) and name.count("/") == pattern.count("/"):
                return LlamaEduError(f"{start} It has {name}: {what}. {way_out}")
    if isinstance(location, HubRepo):
        return HubError(f"{start} {location.doubt()}")
    return LlamaEduError(f"{start} Pass a model's own folder, or copy the file from its release.")


def refuse_other_format(path: Path) -> None:
    for pattern, what, way_out in _INSTEAD_OF_A_MODEL:
        if fnmatchcase(path.name, pattern):
            raise LlamaEduError(f"{path} is {what}. {way_out}")
