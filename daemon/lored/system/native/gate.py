"""The daemon's side of the handshake that authenticates a named pipe. Any stream will do, so tests use a socket."""

import asyncio
import hmac
import os
from collections.abc import Callable

from lore_client.handshake import GREETING, NONCE_BYTES, PROOF_BYTES, proof

_HELLO_BYTES = len(GREETING) + NONCE_BYTES


class Gate(asyncio.Protocol):
    """Hands a connection to the real protocol once its client has proved that it knows the secret."""

    def __init__(self, secret: bytes, protocol: Callable[[], asyncio.Protocol], seconds: float = 10.0) -> None:
        self._secret = secret
        self._make_protocol = protocol
        self._seconds = seconds
        self._received = b""
        self._nonces = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._deadline = asyncio.get_running_loop().call_later(self._seconds, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()

    def data_received(self, data: bytes) -> None:
        self._received += data
        if not GREETING.startswith(self._received[: len(GREETING)]):
            self._transport.close()
            return
        if not self._nonces and len(self._received) >= _HELLO_BYTES:
            our_nonce = os.urandom(NONCE_BYTES)
            self._nonces = self._received[len(GREETING) : _HELLO_BYTES] + our_nonce
            self._transport.write(our_nonce + proof(self._secret, b"daemon", self._nonces))
        after_hello = self._received[_HELLO_BYTES:]
        client_proof, rest = after_hello[:PROOF_BYTES], after_hello[PROOF_BYTES:]
        if len(client_proof) < PROOF_BYTES:
            return
        if not hmac.compare_digest(client_proof, proof(self._secret, b"client", self._nonces)):
            self._transport.close()
            return
        self._deadline.cancel()
        protocol = self._make_protocol()
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        if rest:
            protocol.data_received(rest)
