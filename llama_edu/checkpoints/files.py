"""Reading files that people saved by hand, or that a download left broken."""

import codecs
import json
import os
from pathlib import Path
from typing import Any

from llama_edu.checkpoints.encoding import sniff_encoding
from llama_edu.errors import LlamaEduError

MIB = 2**20
MAX_CONFIG_BYTES = MIB
MAX_INDEX_BYTES = 16 * MIB  # also tokenizer_config.json, which can list many added tokens
MAX_TOKENIZER_BYTES = 128 * MIB
MAX_NESTING = 32


def read_bytes(path: Path, limit: int, *, whole: bool = True) -> bytes:
    """At most `limit` bytes. With `whole`, a longer file is refused."""
    if not path.is_file():
        raise LlamaEduError(f"{path} is missing, or is not a file.")
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise LlamaEduError(f"{path} can't be read: {error.strerror}.") from None
    if whole and len(data) > limit:
        raise LlamaEduError(f"{path} is over {limit // MIB} MiB, the limit for such a file.")
    return data


def decode_text(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32 with any line endings -> text with "\\n"."""
    try:
        text = data.decode(sniff_encoding(data))
    except UnicodeDecodeError as error:
        raise LlamaEduError(
            f"{name} is not UTF-8 or UTF-16 text (byte {error.start} can't be decoded). "
            "If it is text, save it as UTF-8."
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def refuse_failed_download(start: str, name: str) -> None:
    """`start` is the file's first characters."""
    start = start.lstrip().lower()
    if not start:
        raise LlamaEduError(f"{name} is empty. Download or save it again.")
    if start.startswith("version https://git-lfs"):
        raise LlamaEduError(f"{name} is a Git LFS pointer, not the file. Run `git lfs pull`.")
    if start.startswith(("<!doctype", "<html", "<head", "<body", "<?xml")):
        raise LlamaEduError(
            f"{name} is an HTML page, as a failed download leaves. Download the raw file again."
        )


def parse_json(data: bytes | str, name: str) -> dict[str, Any]:
    text = decode_text(data, name) if isinstance(data, bytes) else data.lstrip("\ufeff")
    refuse_failed_download(text[:4096], name)
    too_deep = LlamaEduError(f"{name} is nested more than {MAX_NESTING} levels deep.")
    try:
        parsed = json.loads(text, object_pairs_hook=_without_conflicts)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise LlamaEduError(
            f"{name} is truncated or is not valid JSON (line {error.lineno}, column "
            f"{error.colno}: {error.msg}). Mend it there, or download it again."
        ) from None
    except ValueError as error:
        raise LlamaEduError(f"{name} can't be read: {str(error)[:120]}") from None
    if not isinstance(parsed, dict):
        raise LlamaEduError(f"{name} holds a {type(parsed).__name__}, not a JSON object {{...}}.")
    level: list[Any] = [parsed]
    for _ in range(MAX_NESTING):
        members = (m for item in level for m in (item.values() if isinstance(item, dict) else item))
        level = [member for member in members if isinstance(member, dict | list)]
    if level:
        raise too_deep
    return parsed


def read_json(path: Path, limit: int = MAX_CONFIG_BYTES) -> dict[str, Any]:
    return parse_json(read_bytes(path, limit), str(path))


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if key in merged and merged[key] != value:
            raise ValueError(f"it gives {key!r} twice, with different values. Keep one.")
        merged[key] = value
    return merged


def refuse_failed_weights(path: Path) -> None:
    start = read_bytes(path, 512, whole=False).removeprefix(codecs.BOM_UTF8)
    refuse_failed_download(start.decode("utf-8", errors="replace"), str(path))


def write_whole(path: Path, data: bytes) -> None:
    """After a full disk or a kill, the file is the old one or the new one, and never a part."""
    unfinished = path.with_name(f".{path.name}.partial")
    try:
        unfinished.write_bytes(data)
        os.replace(unfinished, path)
    except OSError as error:
        raise LlamaEduError(
            f"Can't write {path}: {error.strerror}. Make room, or choose another folder."
        ) from None
    finally:
        unfinished.unlink(missing_ok=True)
