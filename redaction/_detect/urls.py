"""Passwords and tokens before the @ of a URL, or of a database's address that has no scheme."""

from collections.abc import Iterator

from redaction._detect.secret_values import is_stand_in, stands_out
from redaction._randomness import looks_random
from redaction._rules import Parts, Rule
from redaction._scan import Scan
from redaction._types import Candidate

_P = Parts("secrets")


def _is_real(password: str) -> bool:
    return bool(password) and not _P.SAMPLE_PASSWORD.fullmatch(password) and not is_stand_in(password)


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for start, end in scan.matches(rule):
        user = text[start + 3 : end - 1].partition(":")[0]
        right = _password_end(scan, end - 1) if len(user) < end - start - 4 else 0
        if _is_real(text[end - 1 : right]):
            yield rule.at(end - 1, right)
        elif (
            right != end - 1 and len(user) >= 16 and looks_random(user) and not text.endswith("ssh", 0, start)
        ):
            yield rule.at(start + 3, start + 3 + len(user))


def _password_end(scan: Scan, start: int) -> int:
    """People leave @, / and # unescaped in passwords, so look for the @ that a host follows."""
    text, end = scan.text, start
    while end - start < 512 and (part := _P.AUTHORITY.match(text, end)):
        end = part.end()
        if not (scan.view.escaped and end < len(text) and scan.view.spelling(end)[0] == "%"):
            break
        end += 1
    rest = text[start:end]
    if "@" not in rest or _P.PORT.match(rest) or "://" in rest.partition("@")[0] or rest[0] == "/":
        return start
    host = _P.FULL_HOST.search(rest)
    at = host.start() if host else rest.rindex("@")
    if scan.view.escaped and scan.view.spelling(start + at)[0] == "%" and "@" in rest[at + 1 :]:
        at = rest.rindex("@")
    return start + at if _P.HOST.match(text, start + at + 1) and "]" not in rest[:2] else start


def without_scheme(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """user:password@ or user/password@. The less a database's the host looks, the odder the password must."""
    text = scan.text
    for _, end in scan.matches(rule):
        login = _P.DSN_LOGIN.search(text, max(0, end - 160), end)
        if not login or not _is_real(password := login["password"]):
            continue
        is_oracle = login["mark"] == "/"
        if (
            (_P.ORACLE_HOST if is_oracle else _P.DATABASE_HOST).match(text, end)
            or (is_oracle and _P.ORACLE_TOOL.search(scan.line_before(login.start(), 40)))
            or (not is_oracle and _P.ANY_HOST.match(text, end) and stands_out(password))
        ):
            yield rule.at(*login.span("password"))
