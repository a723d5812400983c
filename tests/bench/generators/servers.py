"""The two servers that every generator is pointed at, on loopback."""

import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Server:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def get(self, path: str) -> str:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path, timeout=60) as reply:
            return str(reply.read().decode())

    def metric(self, name: str) -> float:
        return next(float(line.split()[1]) for line in self.get("/metrics").splitlines() if line.startswith(name))

    def prefill_totals(self) -> tuple[float, float]:
        return self.metric("llamacpp:prompt_tokens_total"), self.metric("llamacpp:prompt_seconds_total")

    def tokens(self) -> float:
        return self.metric("llamacpp:tokens_predicted_total")


def wait_until_ready(server: Server) -> None:
    for _ in range(600):
        try:
            server.get("/health")
        except OSError:
            time.sleep(0.1)
        else:
            return
    raise TimeoutError("the server did not start")


@contextmanager
def serving(argv: list[str]) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = Server(probe.getsockname()[1])
    argv = [*argv, "--host", "127.0.0.1", "--port", str(server.port)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_ready(server)
            yield server
        finally:
            process.kill()
