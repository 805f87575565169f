"""Files in base64. Their bytes say whether they are text: a declared type is often missing or wrong."""

import base64
import codecs
import email.policy
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from gateway.core.errors import Refusal
from gateway.wire.jsonio import Object, string, valid_unicode

_DATA_URI = re.compile(r"\s*+data:([^,\n]{0,300}?);\s*base64\s*,", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]++[=\r\n]*+")
_BYTES_KEY = re.compile(r"(?:file_?)?data|bytes|blob|(?:input)?images?|.*(?:base64|b64).*", re.IGNORECASE)
_SECRET_KEY = re.compile(r"pass|secret|key|token|auth", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"(?:input_)?(?:image|audio|video)(?!.*xml)", re.IGNORECASE)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
#: How images, sound, video and PDFs begin.
_MEDIA = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....(?:WEBP|WAVE|AVI )|%PDF-\d|\0...ftyp|ID3[\2-\4]|OggS\0|fLaC"
    rb"|\x1a\x45\xdf\xa3|II\*\0|MM\0\*|BM....\0\0\0\0",
    re.DOTALL,
)
#: A tenth of random bytes are these, and next to none of a text's.
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_SAMPLE = 4096
#: In characters. Anything shorter that nobody calls a file may as well be a word or a key.
_SHORTEST = 32
_ENCODED_MAIL = re.compile(
    r"(?im)^content-transfer-encoding: *(?:base64|quoted-printable)|^[\w-]+:.*=\?.+\?="
)
_PLAIN_MAIL = email.policy.default.clone(utf8=True, max_line_length=0, refold_source="all")


class File(NamedTuple):
    #: None if it is binary.
    text: str | None = None
    #: What stands before the base64, in a data URI.
    header: str = ""
    charset: str = ""

    def __repr__(self) -> str:
        return "File()"

    def holding(self, text: str) -> str:
        return self.header + base64.b64encode(valid_unicode(text).encode(self.charset, "replace")).decode()


def file_in(value: str, node: Object, key: str, under: str = "", *, of_the_api: bool) -> File | None:
    """The file that `value` is, which stands in or below `node[key]`. Refuses text that it can't read."""
    if uri := _DATA_URI.match(value):
        payload = value[uri.end() :]
        if key not in ("content", "text"):  # There, words may follow it.
            payload = unquote(payload).replace(" ", "")
        return _declared(payload, uri[0], uri[1]) if _BASE64.fullmatch(payload) else None
    if not _BASE64.fullmatch(value):
        return None
    kind = string(node.get("media_type") or node.get("mime_type") or node.get("mimeType"))
    its_type = node.get("type")
    for_bytes = its_type != "text" and bool(_BYTES_KEY.fullmatch(key) or node.get("encoding") == "base64")
    if for_bytes and of_the_api:
        kind = kind or next(filter(_MEDIA_TYPE.match, (string(its_type), under)), "")
        if kind or key in ("bytes", "file_data"):
            return _declared(value, "", kind)
    if len(value) < _SHORTEST:
        return None
    return _declared(value, "", kind) if for_bytes and kind else _undeclared(value, key, for_bytes=for_bytes)


def _declared(payload: str, header: str, kind: str) -> File:
    if _MEDIA.match(_decoded(payload[:48])):
        return File()
    data = _decoded(payload)
    if file := _as_text(data, header, kind):
        return file
    if _MEDIA_TYPE.match(kind) or (_is_binary(data) and not kind.lower().startswith("text/")):
        return File()
    raise _unreadable()


def _undeclared(value: str, key: str, *, for_bytes: bool) -> File | None:
    """A key or a password can be base64 too, and only its label outside gives it away."""
    if _MEDIA.match(_decoded(value[:48])):
        return File()
    if _SECRET_KEY.search(key):
        return None
    data = _decoded(value)
    file = _as_text(data, "", "")
    if not file and for_bytes and len(data) > 4 * _SHORTEST and not _is_binary(data):
        raise _unreadable()
    return file if file and (for_bytes or " " in (file.text or "")) else None


def _unreadable() -> Refusal:
    fix = "Send it as UTF-8, or name its `charset` in its type."
    return Refusal(400, "unreadable", f"A text file in the request can't be read to mask it. {fix}")


def _decoded(payload: str) -> bytes:
    """In either alphabet. A last character that makes no byte is passed over."""
    bare = payload.replace("\n", "").replace("\r", "").rstrip("=")
    return base64.urlsafe_b64decode(bare[: len(bare) - (len(bare) % 4 == 1)] + "==")


def _is_binary(data: bytes) -> bool:
    sample = data[:_SAMPLE]
    return len(sample.translate(None, _CONTROLS)) < 0.98 * len(sample)


def _as_text(data: bytes, header: str, kind: str) -> File | None:
    declared = _CHARSET.search(kind)
    for charset in filter(None, (json.detect_encoding(data), declared and declared[1])):
        with suppress(ValueError, LookupError):
            text = data.decode(charset)
            text = _plain_mail(data) if _is_encoded_mail(text) else text
            return File(text, header, codecs.lookup(charset).name)
    return None


def _is_encoded_mail(text: str) -> bool:
    is_mail = re.match(r"[\w-]+: ", text) and re.search("(?im)^(?:from|mime-version):", text)
    return bool(is_mail and _ENCODED_MAIL.search(text))


def _plain_mail(data: bytes) -> str:
    """An e-mail's headers and text parts have encodings of their own, which would hide their values."""
    mail: Any = email.message_from_bytes(data, policy=_PLAIN_MAIL)
    for part in mail.walk():
        if part.get_content_maintype() == "text":
            text = part.get_content()
            del part["Content-Transfer-Encoding"]
            part["Content-Transfer-Encoding"] = "8bit"
            part.set_param("charset", "utf-8")
            part.set_payload(text.encode().decode("ascii", "surrogateescape"))
    return bytes(mail).decode()
