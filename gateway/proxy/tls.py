"""TLS to an upstream, bytes in and bytes out.

asyncio's own layer costs each chunk more, and loses the answer of an upstream that hangs up on an upload.
"""

import ssl

_RECORD_BYTES = 16 << 10


class Tls:
    """After each call, `outgoing` holds what must be sent. Raises SSLError."""

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.established = self.ended = False
        self._session = context.wrap_bio(self.incoming, self.outgoing, server_hostname=host)

    def shake_hands(self) -> None:
        try:
            self._session.do_handshake()
        except ssl.SSLWantReadError:
            return
        self.established = True

    def encrypt(self, data: bytes) -> None:
        for at in range(0, len(data), _RECORD_BYTES):
            self._session.write(data[at : at + _RECORD_BYTES])

    def decrypt(self) -> bytes:
        """Each read takes a whole record, so none is needed to learn that no more has come."""
        records = []
        try:
            while self.incoming.pending and not self.ended:
                records.append(self._session.read(_RECORD_BYTES))
                self.ended = not records[-1]
        except ssl.SSLWantReadError:
            pass
        return b"".join(records)
