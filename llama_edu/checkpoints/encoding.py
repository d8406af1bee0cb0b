"""Which Unicode encoding a file is in."""

import codecs

SAMPLE_BYTES = 2**16
_BOMS = [  # UTF-32's marks begin with UTF-16's, so they come first
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
]
# National standards, used here as lists of the characters that each language has in daily use.
_REPERTOIRES = ("gb2312", "big5", "shift_jis", "iso2022_kr")


def sniff_encoding(data: bytes) -> str:
    """From a file's first bytes. What is none of them is called UTF-8, and then fails to decode."""
    for marks, encoding in _BOMS:
        if data.startswith(marks):
            return encoding
    data = data[:SAMPLE_BYTES]
    if 0 not in data and _decoded(data, "utf-8"):
        return "utf-8"
    for encoding in ("utf-32-le", "utf-32-be"):  # nothing else is valid in these by chance
        if len(data) % 4 == 0 and _decoded(data, encoding):
            return encoding
    if len(data) % 2:
        return "utf-8"
    # Almost any bytes are valid UTF-16, so the question is whether they read as a language.
    share, encoding = max(
        (_everyday_share(_decoded(data, e)), e) for e in ("utf-16-le", "utf-16-be")
    )
    if share > 0.95:
        return encoding
    even, odd = data[0::2].count(0), data[1::2].count(0)  # the upper bytes of spaces and digits
    if max(even, odd) > 4 * min(even, odd) + len(data) // 100:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _decoded(data: bytes, encoding: str) -> str:
    """Empty if invalid. The sample may end in the middle of a character."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeDecodeError:
        return ""


def _everyday_share(text: str) -> float:
    if len(text) < 16:  # too short to tell from chance
        return 0.0
    alphabetic = "".join(char for char in text if char < "\u2000")
    rest = "".join(char for char in text if char >= "\u2000")
    known = max(len(rest.encode(name, "ignore").decode(name, "ignore")) for name in _REPERTOIRES)
    return (len(alphabetic) + known) / len(text)
