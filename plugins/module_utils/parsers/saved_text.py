"""Undoes what terminals, editors, mail and Windows do to a tool's output."""

from __future__ import annotations

import re
import zlib

from ..errors import InputError
from ..records import NamedTuple
from ..values import MIB

SIZE_LIMIT = 64 * MIB


class Saved(NamedTuple):
    name: str
    text: str
    cut_off: bool = False


def restore(name: str, data: bytes) -> Saved:
    cut_off = False
    if data.startswith(b"\x1f\x8b"):
        data, cut_off = _gunzip(name, data)
    if len(data) > SIZE_LIMIT:
        raise InputError(
            f"{name} is over the limit of {SIZE_LIMIT // MIB} MiB. Of a log, `grep -E 'NVRM|SXid'` keeps all that "
            "matters"
        )
    text = data.decode(_encoding(data), errors="replace").lstrip("\ufeff")
    if "<!ENTITY" in text:
        raise InputError(f"{name} declares XML entities, which nvidia-smi never does")
    text = (
        re.sub(r"\x1b\[[0-9;?]{0,20}[a-zA-Z]", "", text)
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
    )
    return Saved(name, text.replace("\t", "    ").replace("\xa0", " "), cut_off)


def _gunzip(name: str, data: bytes) -> tuple[bytes, bool]:
    """Never more than the limit, however much is packed in it. Appending to a .gz makes several streams."""
    unpacked = bytearray()
    while data.startswith(b"\x1f\x8b") and len(unpacked) <= SIZE_LIMIT:
        stream = zlib.decompressobj(wbits=31)
        try:
            unpacked += stream.decompress(data, SIZE_LIMIT + 1 - len(unpacked))
        except zlib.error as error:
            raise InputError(f"{name} is a damaged gzip file: {error}") from None
        data = stream.unused_data
    return bytes(unpacked), not stream.eof


def _encoding(data: bytes) -> str:
    """UTF-16, with a mark or without: in it, every other byte of plain text is zero."""
    start = data[:200]
    if start.startswith(b"\xff\xfe") or start[1::2].count(0) > len(start) // 3:
        return "utf-16-le"
    return "utf-16-be" if start.startswith(b"\xfe\xff") or start[::2].count(0) > len(start) // 3 else "utf-8"
