"""A text of any size, read piece by piece so that it is never all in memory."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from llama_edu.checkpoints.encoding import SAMPLE_BYTES, sniff_encoding
from llama_edu.checkpoints.files import read_bytes
from llama_edu.errors import LlamaEduError

PIECE = 4096  # characters
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_MARKUP = {  # by how the text starts
    "JSONL": re.compile(r'\s*\{\s*"[^\n]*\}[ \t]*\n\s*\{\s*"'),
    "JSON": re.compile(r'\s*(\[\s*)*(\{\s*"[^"]*"\s*:|\[\s*")'),
    "HTML or XML": re.compile(r"\s*<(!doctype|html|\?xml)", re.IGNORECASE),
}


class TextFile:
    """Pieces, length and digest depend on the text alone, not on its encoding or line endings."""

    def __init__(self, path: Path) -> None:
        self.path = path
        start = read_bytes(path, SAMPLE_BYTES - 1, whole=False)
        self._encoding = sniff_encoding(start)
        if start.startswith((b"%PDF", b"PK\x03\x04")) or (self._encoding == "utf-8" and 0 in start):
            raise self._binary()
        digest, self.length, controls, is_blank = hashlib.sha256(), 0, 0, True
        for piece in self:
            digest.update(piece.encode("utf-8"))
            self.length += len(piece)
            controls += len(_CONTROL.findall(piece))
            is_blank = is_blank and piece.isspace()
            if "\0" in piece:
                raise self._binary()
        if is_blank:
            raise LlamaEduError(f"{path} is empty. Give a file with some pages of text in it.")
        if controls > self.length / 100:
            raise self._binary()
        self.digest = digest.hexdigest()

    def __iter__(self) -> Iterator[str]:
        """Pieces end before a space where they can, so that no word is cut in two."""
        try:
            with self.path.open(encoding=self._encoding) as file:
                text = file.read(1).lstrip("\ufeff")
                while more := file.read(PIECE - len(text)):
                    text += more
                    space = text.rfind(" ", PIECE // 2)
                    cut = space if space > 0 else len(text)
                    yield text[:cut]
                    text = text[cut:]
                if text:
                    yield text
        except UnicodeError:
            raise LlamaEduError(
                f"{self.path} can't be decoded as {self._encoding.upper()}: it is binary, or in "
                "an older encoding such as GBK or Latin-1. Save it as UTF-8."
            ) from None

    def markup(self) -> str | None:
        """The name of its format, if it is data or a web page rather than plain text."""
        if self.path.suffix.lower() in (".jsonl", ".csv", ".tsv"):
            return self.path.suffix[1:].upper()
        start = next(iter(self))
        return next((name for name, pattern in _MARKUP.items() if pattern.match(start)), None)

    def _binary(self) -> LlamaEduError:
        return LlamaEduError(
            f"{self.path} is a binary file, not text. Save it as plain UTF-8 text."
        )
