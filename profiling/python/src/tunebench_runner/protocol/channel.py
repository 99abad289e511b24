"""One JSON object a line, between the host and the server and between the server and each worker."""

from __future__ import annotations

import base64
import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tunebench_runner.protocol.messages import Message

VERSION = 1
READ_BYTES = 1 << 16
_CHUNK_BYTES = 3 << 16


@contextlib.contextmanager
def address_in(folder: Path) -> Iterator[str]:
    """Yields a short path for the socket in `folder`, since a socket's path is limited to 107 bytes."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/ranks"
    finally:
        os.close(descriptor)


def send_file(send: Callable[[Message], None], file: Path) -> None:
    """Sends a file in chunks and deletes it, since the host may be on another machine."""
    with file.open("rb") as source:
        while chunk := source.read(_CHUNK_BYTES):
            send({"event": "chunk", "base64": base64.b64encode(chunk).decode()})
    file.unlink()


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming = incoming
        self.outgoing = outgoing
        self._pending = bytearray()

    @classmethod
    def take_standard_streams(cls) -> Channel:
        """Moves the protocol to private descriptors: afterwards, printing goes to standard error."""
        channel = cls(os.dup(0), os.dup(1))
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        return channel

    def send(self, message: Message) -> None:
        # Lone surrogates, as in undecodable file names, become "?": the host reads strict UTF-8.
        line = json.dumps(message, allow_nan=False, ensure_ascii=False) + "\n"
        remaining = memoryview(line.encode(errors="replace"))
        while remaining:
            remaining = remaining[os.write(self.outgoing, remaining) :]

    def read(self, *, skip_noise: bool = False) -> list[Message] | None:
        """The messages that one read completes, or None once the other side has closed."""
        try:
            chunk = os.read(self.incoming, READ_BYTES)
        except ConnectionResetError:
            return None
        if not chunk:
            return None
        self._pending += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._pending = self._pending.split(b"\n")
        return [json.loads(line) for line in lines if not skip_noise or line.startswith(b'{"event"')]

    def wait(self) -> list[Message]:
        """Blocks for the next messages. Empty once the other side has closed."""
        while (messages := self.read()) == []:
            pass
        return messages or []

    def __iter__(self) -> Iterator[Message]:
        while (messages := self.read()) is not None:
            yield from messages
