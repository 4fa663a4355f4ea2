"""Text on its way in and out."""

import codecs
from email.message import Message

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_BE: "utf-16", codecs.BOM_UTF16_LE: "utf-16"}


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    if str.isascii(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def decode(body: bytes, content_type: str) -> str:
    """Decodes by the byte order mark, or else the declared charset, or else as UTF-8."""
    marked = (charset for mark, charset in _BYTE_ORDER_MARKS.items() if body.startswith(mark))
    try:
        return body.decode(next(marked, None) or _charset(content_type), "replace")
    except (LookupError, ValueError):
        return body.decode("utf-8", "replace")


def decoder(content_type: str) -> codecs.IncrementalDecoder:
    """For a body that comes in chunks, in the declared charset or else UTF-8."""
    try:
        charset = _charset(content_type)
        b"a".decode(charset, "replace")  # Some codecs give no text.
        name = codecs.lookup(charset).name
    except (LookupError, ValueError):
        name = "utf-8"
    return codecs.getincrementaldecoder("utf-8-sig" if name == "utf-8" else name)("replace")


def _charset(content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    return header.get_content_charset("utf-8")
