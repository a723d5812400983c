#!/usr/bin/env python3
"""Fails when an include under src/ points the wrong way, or names a system's header outside base/os.

Usage: scripts/layers.py [SRC]
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder includes only itself and those after it.
LAYERS = [
    "cli",
    "flows/bisect",
    "flows/history",
    "flows/recorder",
    "flows/job",
    "engine",
    "plan",
    "report",
    "judge",
    "checks",
    "harness",
    "data/store",
    "data",
    "llama/builds",
    "llama/server",
    "llama/command_line",
    "llama/client",
    "llama/requests",
    "llama/media",
    "llama/gguf",
    "stats",
    "base",
]

# The headers that can send a request, and the only files outside llama/client/ that may include them.
SENDERS = {
    "llama/client/api.hpp": {"harness/exchange.cpp"},
    "llama/client/connection.hpp": {"flows/recorder/relay.hpp"},  # the user's own client is what sends
    # /health, /slots while another request is open, and the webhook
    "llama/client/http.hpp": {
        "harness/exchange.cpp",
        "llama/server/server.cpp",
        "llama/server/activity.cpp",
        "flows/job/notify.cpp",
    },
    "llama/client/streams.hpp": {"harness/arm_streams.hpp"},
}

# The C++ library's headers have no extension, so any other that is not one of these is the system's.
LIBRARIES = ("archive", "boost/", "CLI/", "fmt/", "httplib.h", "nlohmann/", "openssl/", "stb/", "valijson/", "yaml-cpp/")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(file: Path) -> str | None:
    return next((it for it in LAYERS if file.is_relative_to(it)), None)


def fault_of(file: Path, header: Path) -> str | None:
    """Why `file` may not include `header`. Both are relative to src/."""
    above, below = layer_of(file), layer_of(header)
    if below == "checks":
        is_own = above == "checks" and file.parts[1] == header.parts[1]
        is_the_list = header.name == "all_checks.hpp" and file.as_posix() in ("cli/main.cpp", "checks/all_checks.cpp")
        if is_own or is_the_list:
            return None
        if above == "checks":
            return "checks do not include one another; move what both need to harness/"
        return "nothing outside checks/ knows a check; go through CheckList (harness/check.hpp)"
    if above and below and LAYERS.index(below) < LAYERS.index(above):
        return f"{below}/ lies above {above}/; move what both need down"
    allowed = SENDERS.get(header.as_posix())
    if allowed is not None and above != "llama/client" and file.as_posix() not in allowed:
        return "requests take one path; use Client (harness/exchange.hpp) or ArmStreams (harness/arm_streams.hpp)"
    return None


def system_fault_of(file: Path, name: str) -> str | None:
    """Why `file` may not include a header that is not ours."""
    if (not name.endswith(".h") and name != "csignal") or name.startswith(LIBRARIES):
        return None
    # The headers of base/os are its interface, which every system must be able to implement.
    is_system_code = file.is_relative_to("base/os/sandbox") or (file.is_relative_to("base/os") and file.suffix == ".cpp")
    if is_system_code:
        return None
    return "only the .cpp files of base/os include a system's headers; add a function there"


def faults_in(src: Path, path: Path) -> Iterator[str]:
    file = path.relative_to(src)
    if layer_of(file) is None:
        yield f"{path} is in no layer; give its folder a place in scripts/layers.py"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        name = include[1]
        found = next((it for it in (path.parent / name, src / name) if it.is_file()), None)
        if fault := fault_of(file, Path(os.path.relpath(found, src))) if found else system_fault_of(file, name):
            yield f"{path}:{number}: includes {name}, but {fault}"


def main() -> int:
    src = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent / "src"
    files = sorted(src.rglob("*.[ch]pp"))
    faults = [fault for path in files for fault in faults_in(src, path)] if files else [f"{src} holds no source"]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
