"""One JSON object a line, between the host and the server and between the server and each worker."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

VERSION = 1
READ_BYTES = 1 << 16

Message = dict[str, Any]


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
        """The next messages; none once the other side has closed."""
        while (messages := self.read()) == []:
            pass
        return messages or []

    def __iter__(self) -> Iterator[Message]:
        while (messages := self.read()) is not None:
            yield from messages
