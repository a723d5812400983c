"""GitHub's API for releases, its download hosts and a container registry. Usage: github.py SETTINGS.json

It reads the settings at every request, and writes each request to SETTINGS.log and its address to SETTINGS.url.
With a SETTINGS.pem, the download host speaks HTTPS. It also serves as a proxy to itself.
"""

import functools
import gzip
import hashlib
import io
import json
import select
import socket
import ssl
import sys
import tarfile
import threading
import time
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import parse_qs, urlsplit

RELEASES = "/repos/ggml-org/llama.cpp/releases"
SIGNATURE = "sig=a+b%2Bc;d"
FIRST_TAR, FIRST_WITH_ROOT = 7224, 7277
Files = dict[str, bytes | str]  # a string is the target of a link


@dataclass
class Settings:
    releases: dict[str, str]  # by number: the script that is its llama-server, or a folder with its files
    backends: list[str] = field(default_factory=lambda: ["", "vulkan-"])
    only_cpu: list[int] = field(default_factory=list)
    fault: str = ""
    faulty: list[int] = field(default_factory=list)  # the releases that have it; by default all
    requests_left: int = 60


def files_of(source: str) -> Files:
    if not source.startswith("/"):
        return {"llama-server": f"#!/bin/sh\n{source}\n".encode(), "libllama.so.0": b"1" * 5000, "libllama.so": "libllama.so.0"}
    return {it.name: str(it.readlink()) if it.is_symlink() else it.read_bytes() for it in Path(source).iterdir()}


def as_tar(files: Files, root: str) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(root + name)
            entry.mode = 0o755
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                tar.addfile(entry)
            else:
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
    return gzip.compress(out.getvalue(), 1, mtime=0)


def as_zip(files: Files) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in files.items():
            while isinstance(content, str):
                content = files[content]
            archive.writestr(zipfile.ZipInfo("build/bin/" + name), content, zipfile.ZIP_DEFLATED, 1)
    return out.getvalue()


@functools.cache
def archive_of(name: str, source: str) -> bytes:
    number = int(name.split("-b")[1].split("-")[0])
    if name.startswith("cudart"):
        return as_tar({"libcudart.so.12.8": b"runtime", "libcudart.so.12": "libcudart.so.12.8"}, name + "/")
    if number < FIRST_TAR:
        return as_zip(files_of(source))
    return as_tar(files_of(source), "./" if number < FIRST_WITH_ROOT else f"llama-b{number}/")


class Handler(BaseHTTPRequestHandler):
    file: ClassVar[Path]
    api: ClassVar[str]
    storage: ClassVar[str]
    api_requests: ClassVar[int] = 0
    settings: Settings

    def send(self, status: int, body: object, headers: dict[str, str] | None = None, cut_at: int | None = None) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[:cut_at])

    def has_fault(self, fault: str, number: int) -> bool:
        return self.settings.fault == fault and number in (self.settings.faulty or [number])

    def asset(self, number: int, name: str) -> dict[str, Any]:
        data = archive_of(name, self.settings.releases[str(number)])
        digest = hashlib.sha256(data + (b"x" if self.has_fault("digest", number) else b"")).hexdigest()
        return {
            "name": name,
            "state": "uploaded",
            "size": 5 << 30 if self.has_fault("huge", number) else len(data),
            "digest": None if self.has_fault("no-digest", number) else "sha256:" + digest,
            "browser_download_url": f"{self.api}/download/b{number}/{name}",
        }

    def release(self, number: int) -> dict[str, Any]:
        ending = "x64.zip" if number < FIRST_TAR else "x64.tar.gz"
        backends = [""] if number in self.settings.only_cpu else self.settings.backends
        names = [f"llama-b{number}-bin-ubuntu-{it}{ending}" for it in backends]
        names += ["cudart-" + it for it in names if "cuda" in it]
        return {"tag_name": f"b{number}", "prerelease": True, "draft": False, "assets": [self.asset(number, it) for it in names]}

    def answer_api(self, path: str, query: dict[str, list[str]]) -> None:
        numbers = sorted(map(int, self.settings.releases), reverse=True)
        pointer = {"name": "nightly-tag.txt", "size": 6, "browser_download_url": f"{self.api}/nightly-tag/b{numbers[-1]}"}
        version = {"tag_name": "v1.0.0", "assets": [pointer]}
        Handler.api_requests += 1
        if self.headers.get("Authorization") == "Bearer expired-token":
            self.send(401, {"message": "Bad credentials"})
        elif Handler.api_requests > self.settings.requests_left:
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 1830)}
            self.send(403, {"message": "API rate limit exceeded"}, headers)
        elif not path:
            size, page = int(query.get("per_page", ["30"])[0]), int(query.get("page", ["1"])[0])
            listed = [0, *numbers][(page - 1) * size : page * size]
            link = {"Link": f'<{self.api}{RELEASES}?page={page + 1}>; rel="next"'} if page * size <= len(numbers) else {}
            if page * size > 1000:
                self.send(422, {"message": "beyond the first 1000"})
            else:
                self.send(200, [self.release(it) if it else version for it in listed], link)
        elif path in ("/latest", "/tags/v1.0.0"):
            self.send(200, version)
        elif path.removeprefix("/tags/b") in self.settings.releases:
            self.send(200, self.release(int(path.removeprefix("/tags/b"))))
        else:
            self.send(404, {"message": "Not Found"})

    def answer_storage(self, tag: str, name: str) -> None:
        number = int(tag[1:])
        data = archive_of(name, self.settings.releases[str(number)])
        start = 0 if self.has_fault("no-ranges", number) else int(self.headers.get("Range", "bytes=0-")[6:-1])
        if self.has_fault("login-page", number):
            self.send(200, b"<html>")
        elif self.has_fault("trickle", number):
            self.send(206 if start else 200, data[start:], cut_at=1)
        elif self.has_fault("dies", number) and start > 0:
            self.send(503, b"")
        elif self.has_fault("cut", number) or self.has_fault("dies", number):
            self.send(206 if start else 200, data[start:], cut_at=len(data) // 3 + 1)
        else:
            self.send(206 if start else 200, data[start:])

    def answer_registry(self, query: dict[str, list[str]]) -> None:
        if self.headers.get("Authorization") != "Bearer anonymous":
            self.send(401, {}, {"WWW-Authenticate": f'Bearer realm="{self.api}/token",service="here",scope="repository:x:pull"'})
            return
        tags = ["server", *(f"server{kind}-b{it}" for it in self.settings.releases for kind in ("", "-cuda"))]
        start = int(query.get("last", ["0"])[0])
        link = {"Link": f'</v2/ggml-org/llama.cpp/tags/list?last={start + 5}>; rel="next"'} if start + 5 < len(tags) else {}
        self.send(200, {"tags": tags[start : start + 5]}, link)

    def do_GET(self) -> None:
        self.settings = Settings(**json.loads(self.file.read_text()))
        with self.file.with_suffix(".log").open("a") as log:
            headers = [self.headers.get(it, "") for it in ("Authorization", "Proxy-Authorization", "Range")]
            print(self.path, *headers, file=log)
        url = urlsplit(self.path)
        parts = url.path.split("/")[1:]
        if url.path.startswith(RELEASES):
            self.answer_api(url.path.removeprefix(RELEASES), parse_qs(url.query))
        elif parts[0] == "download":
            self.send(302, b"", {"Location": f"{self.storage}/storage/{parts[1]}/{parts[2]}?{SIGNATURE}"})
        elif parts[0] == "storage" and url.query == SIGNATURE:
            self.answer_storage(parts[1], parts[2])
        elif parts[0] == "nightly-tag":
            self.send(200, f"{parts[1]}\n".encode())
        elif parts[0] == "token":
            self.send(200, {"token": "anonymous"})
        elif parts[0] == "v2":
            self.answer_registry(parse_qs(url.query))
        else:
            self.send(403, b"")

    def do_CONNECT(self) -> None:
        with self.file.with_suffix(".log").open("a") as log:
            print("CONNECT", self.path, file=log)
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {self.connection: far, far: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def log_message(self, format: str, *args: object) -> None:
        pass


def main(file: str) -> None:
    api, storage = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
    Handler.file = Path(file)
    Handler.api, Handler.storage = (f"http://127.0.0.1:{it.server_port}" for it in (api, storage))
    if (certificate := Handler.file.with_suffix(".pem")).exists():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        storage.socket = context.wrap_socket(storage.socket, server_side=True)
        Handler.storage = Handler.storage.replace("http://127.0.0.1", "https://localhost")
    threading.Thread(target=storage.serve_forever, daemon=True).start()
    Handler.file.with_suffix(".url").write_text(Handler.api + "\n")
    api.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
