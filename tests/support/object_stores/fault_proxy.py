"""An HTTP proxy on loopback that delays, counts and breaks the requests to another server on loopback."""

import asyncio
import socket
import ssl
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote

ERROR_CODES = {
    403: "AccessDenied",
    429: "TooManyRequests",
    500: "InternalError",
    502: "BadGateway",
    503: "SlowDown",
}

# A status code, or one of these:
#   reset   drops the connection without passing the request on
#   stall   never answers
#   cut     drops the connection in the middle of the reply's body
#   short   sends a well-formed reply that lacks the last byte of its body
#   flip    changes one bit of the reply's body
Fault = int | str | None


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body_bytes: int = 0  # Of the reply.
    wire_bytes: int = 0  # Of the request and the reply, with their headers.

    def reads(self, ending: str) -> bool:
        return self.method == "GET" and self.target.endswith(ending)


def _headers_of(head: bytes) -> dict[str, str]:
    lines = head.decode("latin-1").split("\r\n")[1:]
    return {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines if line)}


async def _read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    chunks = []
    while size := int((await reader.readline()).split(b";")[0], 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    while await reader.readline() not in (b"\r\n", b""):
        pass
    return b"".join(chunks)


def _message(first_line: bytes, headers: dict[str, str], body: bytes, length: int | str) -> bytes:
    dropped = ("connection", "transfer-encoding", "content-length")
    kept = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if name not in dropped)
    return first_line + f"\r\n{kept}content-length: {length}\r\n\r\n".encode("latin-1") + body


class FaultProxy:
    def __init__(self, upstream_port: int, tls: ssl.SSLContext | None = None) -> None:
        self.delay_seconds = 0.0
        self.choose_fault: Callable[[Request], Fault] = lambda _: None
        self.requests: list[Request] = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._upstream_port = upstream_port
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener, tls), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        async def serve() -> None:
            server = await asyncio.start_server(self._serve_connection, sock=listener, ssl=tls, backlog=1024)
            await self._closing.wait()
            server.close()
            for _, writer in self._idle:
                writer.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while await self._serve_request(reader, writer):
                pass
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        except (asyncio.IncompleteReadError, asyncio.CancelledError, OSError):
            pass
        finally:
            writer.close()

    async def _serve_request(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Returns whether the connection stays open."""
        head = await reader.readuntil(b"\r\n\r\n")
        first_line, headers = head.split(b"\r\n", 1)[0], _headers_of(head)
        if headers.pop("expect", None):
            writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await _read_body(reader, headers)
        method, target, _ = first_line.decode().split()
        request = Request(method, unquote(target), headers)
        self.requests.append(request)
        fault = self.choose_fault(request)
        if fault == "stall":
            await reader.read()
        if fault in ("reset", "stall"):
            return False

        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            await asyncio.sleep(self.delay_seconds)
            if isinstance(fault, int):
                status, reply_headers = b"HTTP/1.1 %d Injected" % fault, {}
                content = (
                    f"<Error><Code>{ERROR_CODES[fault]}</Code><Message>Injected</Message></Error>".encode()
                )
            else:
                status, reply_headers, content = await self._forward(
                    method, _message(first_line, headers, body, len(body))
                )
        finally:
            self._in_flight -= 1

        if fault == "short":
            content = content[:-1]
        if fault == "flip":
            content = bytes([content[0] ^ 1]) + content[1:]
        if method == "HEAD":
            reply = _message(status, reply_headers, b"", reply_headers.get("content-length", 0))
        else:
            reply = _message(
                status,
                reply_headers,
                content[: len(content) // 2] if fault == "cut" else content,
                len(content),
            )
            request.body_bytes = len(content)
        request.wire_bytes = len(head) + len(body) + len(reply)
        writer.write(reply)
        await writer.drain()
        return fault != "cut"

    async def _forward(self, method: str, message: bytes) -> tuple[bytes, dict[str, str], bytes]:
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        reader, writer = (
            self._idle.pop()
            if self._idle
            else await asyncio.open_connection("127.0.0.1", self._upstream_port)
        )
        writer.write(message)
        head = await reader.readuntil(b"\r\n\r\n")
        headers = _headers_of(head)
        content = b"" if method == "HEAD" else await _read_body(reader, headers)
        if headers.get("connection") == "close" or head.startswith(b"HTTP/1.0"):
            writer.close()
        else:
            self._idle.append((reader, writer))
        return head.split(b"\r\n", 1)[0], headers, content
