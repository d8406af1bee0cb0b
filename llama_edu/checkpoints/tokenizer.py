"""Text <-> token ids, on the tokenizers library."""

import operator
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tokenizers

from llama_edu.checkpoints import files
from llama_edu.checkpoints.layouts import lacking
from llama_edu.checkpoints.locations import Location, undisturbed
from llama_edu.checkpoints.sources import Source, locate
from llama_edu.errors import LlamaEduError

TOKENIZER, SETTINGS, CHAT_TEMPLATE = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)


class Tokenizer:
    def __init__(
        self,
        backend: tokenizers.Tokenizer,
        settings: dict[str, Any] | None = None,
        chat_template: bytes | None = None,
    ) -> None:
        backend.no_padding()  # a file may switch these on; a prompt must never be cut in silence
        backend.no_truncation()
        self._backend, self._settings = backend, settings or {}
        self._chat_template = chat_template
        self.vocab_size: int = backend.get_vocab_size()
        # What the file's template puts before a text. An end token behind it would close a prompt.
        sample = backend.encode(f"a {backend.id_to_token(self.vocab_size // 2)}")
        self._opening: list[int] = sample.ids[: [*sample.special_tokens_mask, 0].index(0)]

    def encode(self, text: str, special: bool = True) -> list[int]:
        """With `special`, begin with the beginning-of-text token, once, if this model uses one."""
        if not isinstance(text, str):
            raise LlamaEduError(f"encode takes one str, but got a {type(text).__name__}.")
        try:
            text.encode("utf-8")
        except UnicodeEncodeError as error:
            raise LlamaEduError(
                f"The text is not valid Unicode at character {error.start}. Remove that character."
            ) from None
        ids: list[int] = self._backend.encode(text, add_special_tokens=False).ids
        return self._opening + ids if special and ids[:1] != self._opening[:1] else ids

    def decode(self, ids: Iterable[int]) -> str:
        """Special tokens are spelled out. Bytes that form no whole character become U+FFFD."""
        try:
            plain = [operator.index(token) for token in ids]
        except TypeError:
            raise LlamaEduError("decode takes one flat list of whole numbers.") from None
        for token in plain:
            if not self.knows(token):
                raise LlamaEduError(
                    f"Token id {token} is out of range: this tokenizer's ids run from 0 to "
                    f"{self.vocab_size - 1}."
                )
        return self._backend.decode(plain, skip_special_tokens=False)

    def find(self, spelling: str) -> int | None:
        """The id of the token that the vocabulary spells so."""
        return self._backend.token_to_id(spelling)

    def knows(self, token: int) -> bool:
        """A model's table can have more rows than its tokenizer has tokens."""
        return 0 <= token < 2**32 and self._backend.id_to_token(token) is not None

    def piece(self, token: int) -> str:
        """One token's own text, with its leading space; a part of a character shows as <E4-B8>."""
        if not self.knows(token):
            return f"<unused {token}>"
        text, spelling = self.decode([token]), str(self._backend.id_to_token(token))
        if "\ufffd" in text:
            if all(char in _BYTE_OF for char in spelling) and not spelling.startswith("<0x"):
                return "<" + "-".join(f"{_BYTE_OF[char]:02X}" for char in spelling) + ">"
            return spelling.replace("<0x", "<")
        return spelling.replace("▁", " ") if spelling.startswith("▁") else text

    def write(self, folder: Path) -> None:
        (folder / TOKENIZER).write_bytes(self._as_bytes())
        if self._chat_template is not None:
            (folder / CHAT_TEMPLATE).write_bytes(self._chat_template)
        # The generic class takes tokenizer.json as it is; a family's class rebuilds parts of it.
        settings = {k: v for k, v in self._settings.items() if k != "auto_map"}
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"
        files.write_json(folder / SETTINGS, settings)

    def would_replace_another(self, folder: Path) -> bool:
        path = folder / TOKENIZER
        return path.is_file() and path.read_bytes() != self._as_bytes()

    def _as_bytes(self) -> bytes:
        return self._backend.to_str(pretty=True).encode("utf-8")


def load_tokenizer(source: Source) -> Tokenizer:
    location = locate(source)
    return undisturbed(location, lambda: tokenizer_at(location))


def tokenizer_at(location: Location) -> Tokenizer:
    # These two are fetched first, so if tokenizer.json is cached, a missing one is absent.
    is_cached = location.cached(TOKENIZER)
    settings, template = (
        location.cached(name) if is_cached else location.fetch(name, files.MAX_INDEX_BYTES)
        for name in (SETTINGS, CHAT_TEMPLATE)
    )
    path = location.fetch(TOKENIZER, files.MAX_TOKENIZER_BYTES)
    if path is None:
        raise lacking(location, "tokenizer", TOKENIZER)
    text = files.decode_text(files.read_bytes(path, files.MAX_TOKENIZER_BYTES), str(path))
    files.refuse_failed_download(text[:4096], str(path))
    try:
        backend = tokenizers.Tokenizer.from_str(text)
    except Exception as error:  # the library raises plain Exception
        raise LlamaEduError(
            f"{path} is truncated or is not a tokenizer ({error}). Download it again."
        ) from None
    return Tokenizer(
        backend,
        files.read_json(settings, files.MAX_INDEX_BYTES) if settings else {},
        files.read_bytes(template, files.MAX_INDEX_BYTES) if template else None,
    )


# Byte-level vocabularies spell a visible Latin-1 byte as itself, and the rest from U+0100 on.
_VISIBLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + rank): byte for rank, byte in enumerate(sorted({*range(256)} - {*_VISIBLE}))
}
