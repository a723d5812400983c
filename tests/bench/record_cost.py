"""The measurements of tests/bench/record. Usage: record_cost.py TOOL SIM-SERVER"""

import http.client
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

EVENT = b'data: {"choices":[{"index":0,"delta":{"content":" word"}}]}\n\n'
ROUNDS = 200


class InstantServer(BaseHTTPRequestHandler):
    """It reads nothing of the request, so none of the proxy's work hides behind the server's."""

    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n" + EVENT)
        for _ in range(19):
            self.wfile.write(EVENT)

    def log_message(self, format: str, *args: object) -> None:
        pass


def body_of(kib: int) -> bytes:
    messages = [{"role": "user", "content": "a few words " * 83}] * kib
    return json.dumps({"messages": messages, "stream": True, "max_tokens": 2}).encode()


def timed_ms(port: int, body: bytes) -> tuple[float, float]:
    """To the first token and to the last, on a new connection, as after any stream of llama-server's."""
    time.sleep(len(body) * 5e-8)  # a real reply takes longer than saving its request does
    start = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/chat/completions", body)
    response = connection.getresponse()
    response.readline()
    first = time.perf_counter()
    response.read()
    return 1000 * (first - start), 1000 * (time.perf_counter() - start)


@contextmanager
def recorder(tool: str, upstream: int, file: Path) -> Iterator[tuple[int, int]]:
    """Gives its port and its process id."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [tool, "record", "--server", f"http://127.0.0.1:{upstream}", "--listen", str(port), str(file)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        process.stderr.readline()
        try:
            yield port, process.pid
        finally:
            process.terminate()


def latency_holds(tool: str, upstream: int, folder: Path) -> bool:
    print("| Request | Direct, ms | Added to the first token | Added to the last |\n|---|--:|--:|--:|")
    worst = 0.0
    with recorder(tool, upstream, folder / "latency.jsonl") as (port, _):
        for kib in (1, 100, 1000):
            body = body_of(kib)
            pairs = [(timed_ms(upstream, body), timed_ms(port, body)) for _ in range(ROUNDS)]
            first, last = (statistics.median(proxied[i] - direct[i] for direct, proxied in pairs) for i in (0, 1))
            print(f"| {kib:,} KB | {statistics.median(direct[1] for direct, _ in pairs):.2f} | {first:.2f} | {last:.2f} |")
            worst = max(worst, first, last)
    return worst < 1


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text(encoding="ascii")
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


def replay_peak_mb(tool: str, sim: str, file: Path) -> float:
    model, run = file.with_suffix(".gguf"), file.with_suffix(".run")
    subprocess.run([tool, "model", "random", model], check=True, capture_output=True)
    side = f"{sim} --sim-prefill 100000000"
    options = ["--checks", "session", "--session", str(file), "-r", "1", "--budget", "10h", "--no-lock", "--out", str(run)]
    shell = ["sh", "-c", '"$@" && :', "sh"]  # a child of ours would start with Python's peak as its own
    subprocess.run([*shell, tool, "check", "--server", side, "-m", model, *options], check=True, capture_output=True)
    return float(json.loads((run / "records.jsonl").read_bytes().splitlines()[-1])["tool_peak_memory_mb"])


def memory_holds(tool: str, sim: str, upstream: int, folder: Path) -> bool:
    print("\n| Requests of 200 KB | File, MB | Peak of `record`, MB | Peak of the replay, MB |\n|--:|--:|--:|--:|")
    peaks = []
    for count in (50, 500):
        file = folder / f"{count}.jsonl"
        with recorder(tool, upstream, file) as (port, pid):
            for _ in range(count):
                timed_ms(port, body_of(200))
            recording = peak_mb(pid)
        peaks.append((recording, replay_peak_mb(tool, sim, file)))
        print(f"| {count:,} | {file.stat().st_size / 1e6:.0f} | {recording:.0f} | {peaks[-1][1]:.0f} |")
    return all(large < 1.25 * small for small, large in zip(*peaks, strict=True))


def main(tool: str, sim: str) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), InstantServer)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        is_quick = latency_holds(tool, server.server_port, Path(folder))
        return 0 if memory_holds(tool, sim, server.server_port, Path(folder)) and is_quick else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
