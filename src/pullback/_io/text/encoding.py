"""Convert text to UTF-8 with line feeds, which pandas parses fastest."""

import re

import charset_normalizer

from ..._core.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the strictest first, since nearly anything is cp1252

_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def convert_to_utf8(raw: bytes) -> bytes:
    """The text without a byte-order mark, ending in a line feed."""
    if not (text := raw.removeprefix(b"\xef\xbb\xbf")).isascii():
        # Columns of numbers do not resemble prose, so the threshold must reject no encoding.
        matches = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=10.0)
        match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
        text = text if match and match.encoding == "utf_8" else str(match or "\0" * 9).encode()
        text = text.replace("\N{MINUS SIGN}".encode(), b"-") if b"\xe2" in text else text
    if not text or text.isspace():
        raise InputError("it is empty")
    if len(_CONTROL.findall(text[:4096])) > 2 + len(text[:4096]) // 20:
        raise InputError(
            "it is in an unknown binary format or text encoding. Save it as delimited text "
            "(UTF-8, UTF-16 or Windows-1252), or in a format that pullback inspect --help lists"
        )
    if re.search(rb"\r[^\n]", text[: 2**16]):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in text:  # pandas would silently end a number there
        text = text.replace(b"\0", "\N{SYMBOL FOR NULL}".encode())
    text = text.removesuffix(b"\x1a")  # the end-of-file mark of DOS
    return text if text.endswith(b"\n") else text + b"\n"
