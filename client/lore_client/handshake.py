"""How a client and the daemon prove to each other that they know the secret in the home, without revealing it.

Any user of a Windows machine can open a named pipe, or make one under the daemon's name. So before any HTTP:

    client -> daemon   the greeting, and a nonce
    daemon -> client   a nonce, and the daemon's proof over both
    client -> daemon   the client's proof over both
"""

from _blake2 import blake2b

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SECRET_FILE = "run/secret"
GREETING = b"LORE 1\n"
NONCE_BYTES = PROOF_BYTES = SECRET_BYTES = 32


def proof(secret: bytes, side: bytes, nonces: bytes) -> bytes:
    """A keyed hash of the nonces. It depends on `side`, so that one side's proof cannot be replayed as the other's."""
    return blake2b(nonces, key=secret[:SECRET_BYTES], person=side, digest_size=PROOF_BYTES).digest()


def greet(send: "Callable[[bytes], object]", receive: "Callable[[int], bytes]", secret: bytes, nonce: bytes) -> None:
    """Run the client's side of the handshake. The client sends its own proof only after checking the daemon's."""
    send(GREETING + nonce)
    answer = b""
    while missing := NONCE_BYTES + PROOF_BYTES - len(answer):
        if not (chunk := receive(missing)):
            raise ConnectionResetError
        answer += chunk
    nonces = nonce + answer[:NONCE_BYTES]
    if len(secret) != SECRET_BYTES or answer[NONCE_BYTES:] != proof(secret, b"daemon", nonces):
        raise OSError(
            f"What answers on Lore's pipe does not know the secret in the home's {SECRET_FILE}, so nothing was sent "
            "to it. Another user's program may have taken the pipe's name: set LORED_HOME to another folder."
        )
    send(proof(secret, b"client", nonces))
