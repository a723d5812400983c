"""A server behind a proxy that spoils it. Usage: proxy.py FAULT SERVER [SERVER'S FLAGS] --port PORT"""

import ctypes
import http.client
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

import faults
import number_faults
from messages import Call, Fault, Part, Reply, refusal

COMPLETIONS = ("/completions", "/v1/messages", "/v1/responses")
PR_SET_PDEATHSIG = 1
BROKEN = {**faults.BROKEN, **number_faults.BROKEN_PROBABILITIES}
BROKEN_VECTORS = number_faults.BROKEN_VECTORS


def parsed(text: str) -> Part:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    return text


def events_of(response: http.client.HTTPResponse) -> Iterator[Part]:
    return (parsed(line[5:].decode(errors="replace").strip()) for line in response if line.startswith(b"data:"))


def as_bytes(part: Part, is_stream: bool) -> bytes:
    text = part if isinstance(part, str) else json.dumps(part, separators=(",", ":"))
    return (f"data: {text}\n\n" if is_stream else text).encode()


class Handler(BaseHTTPRequestHandler):
    fault: ClassVar[Fault]
    upstream_port: ClassVar[int]
    numbers: ClassVar[Iterator[int]] = itertools.count(1)
    waiting: ClassVar[set["Handler"]] = set()
    disable_nagle_algorithm = True

    def forward(self, body: Part) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.upstream_port)
        try:
            connection.request(self.command, self.path, as_bytes(body, False), {"Content-Type": "application/json"})
            response = connection.getresponse()
        except OSError:
            return refusal(503, "Loading model")
        kind = response.getheader("Content-Type", "text/plain")
        if "event-stream" in kind:
            return Reply(response.status, events_of(response), True, kind)
        return Reply(response.status, iter([parsed(response.read().decode(errors="replace"))]), False, kind)

    def answer(self) -> None:
        body = parsed(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        is_completion = isinstance(body, dict) and self.path.endswith(COMPLETIONS)
        number = next(self.numbers) if is_completion else 0
        call = Call(
            self.path, body if isinstance(body, dict) else {}, number, len(self.waiting), lambda: self.forward(body), os.abort
        )
        self.waiting.add(self)
        try:
            reply = Handler.fault(call)
            self.send_response(reply.status)
            for name, value in {"Content-Type": reply.content_type, **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for part in reply.parts:
                if part == "[DONE]":  # the client sends its next request as soon as it has read this
                    self.waiting.discard(self)
                self.wfile.write(as_bytes(part, reply.is_stream))
        except OSError:
            pass  # the client has hung up
        finally:
            self.waiting.discard(self)

    do_GET = do_OPTIONS = do_POST = answer

    def log_message(self, format: str, *args: object) -> None:
        pass


def main(name: str, *command: str) -> None:
    unscored = {**faults.BROKEN_ELSEWHERE, **number_faults.BROKEN_FAR}
    Handler.fault = {**BROKEN, **BROKEN_VECTORS, **unscored, **faults.HARMLESS, **number_faults.HARMLESS}[name]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        Handler.upstream_port = probe.getsockname()[1]
    words = list(command)
    place = words.index("--port") + 1
    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", int(words[place])), Handler) as server:
        words[place] = str(Handler.upstream_port)
        child = subprocess.Popen(words, preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os._exit(child.wait())


if __name__ == "__main__":
    main(*sys.argv[1:])
