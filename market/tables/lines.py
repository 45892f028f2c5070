"""A text file as UTF-8, in pieces that end with a row."""

import io
from collections.abc import Callable, Iterator
from gzip import GzipFile

import charset_normalizer

from ..errors import InputError

HEAD_BYTES = 1 << 16
CHUNK_BYTES = 32 << 20
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
Readable = io.BufferedReader | io.BytesIO | GzipFile


def utf8_pieces(file: Readable, source: str, size: int = 0) -> Iterator[bytes]:
    """Whole rows as UTF-8, about `size` bytes at a time."""
    head = file.read(HEAD_BYTES)
    file.seek(0)
    if len(head) == HEAD_BYTES and (cut := max(head.rfind(b"\n"), head.rfind(b"\r"))) > 0:
        head = head[: cut + cut % 2]  # never inside a character
    match = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"{source} is not CSV text: save it as CSV in UTF-8")
    size = size or CHUNK_BYTES
    if match.encoding in ("ascii", "utf_8") and b"\n" in head:
        yield from _whole_rows(lambda: file.read(size), size)
    else:
        with io.TextIOWrapper(file, match.encoding, "replace") as text:
            yield from _whole_rows(lambda: text.read(size).encode(), size)


def _whole_rows(read: Callable[[], bytes], size: int) -> Iterator[bytes]:
    """A short last piece joins the one before, so that none is too small to judge its numbers by."""
    piece = read()
    while following := read():
        cut = following.find(b"\n") + 1
        if len(following) < size or not cut:
            piece += following
            continue
        quotes = (b'"' in piece and piece.count(b'"')) + following.count(b'"', 0, cut)
        while quotes % 2 and (later := following.find(b"\n", cut, HEAD_BYTES) + 1):
            quotes, cut = quotes + following.count(b'"', cut, later), later
        if cut == len(following):
            piece += following
            continue
        yield piece + following[:cut]
        piece = following[cut:]
    if piece:
        yield piece
