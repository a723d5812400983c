#!/usr/bin/env python3
"""Fails when an include under src/ points the wrong way. Usage: scripts/layers.py [SRC]"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder includes only itself and those after it.
LAYERS = [
    "cli",
    "bisect",
    "history",
    "record",
    "job",
    "run",
    "config",
    "formats",
    "verdict",
    "checks",
    "check",
    "store",
    "model",
    "source",
    "server",
    "command",
    "sandbox",
    "client",
    "workload",
    "gguf",
    "stats",
    "util",
]

# The headers that can send a request, and the only files outside client/ that may include them.
SENDERS = {
    "client/api.hpp": {"check/exchange.cpp"},
    "client/connection.hpp": {"record/relay.hpp"},  # the user's own client is what sends
    # /health, /slots while another request is open, and the webhook
    "client/http.hpp": {"check/exchange.cpp", "server/server.cpp", "server/activity.cpp", "job/notify.cpp"},
    "client/streams.hpp": {"check/arm_streams.hpp"},
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def fault_of(file: Path, header: Path) -> str | None:
    """Why `file` may not include `header`. Both are relative to src/."""
    above, below = file.parts[0], header.parts[0]
    if below == "checks":
        is_own = above == "checks" and file.parts[1] == header.parts[1]
        is_the_list = header.name == "all_checks.hpp" and file.as_posix() in ("cli/main.cpp", "checks/all_checks.cpp")
        if is_own or is_the_list:
            return None
        if above == "checks":
            return "checks do not include one another; move what both need to check/"
        return "nothing outside checks/ knows a check; go through CheckList (check/check.hpp)"
    if below in LAYERS and LAYERS.index(below) < LAYERS.index(above):
        return f"{below}/ lies above {above}/; move what both need down"
    allowed = SENDERS.get(header.as_posix())
    if allowed is not None and above != "client" and file.as_posix() not in allowed:
        return "requests take one path; use Client (check/exchange.hpp) or ArmStreams (check/arm_streams.hpp)"
    return None


def faults_in(src: Path, path: Path) -> Iterator[str]:
    file = path.relative_to(src)
    if file.parts[0] not in LAYERS:
        yield f"{path}: {file.parts[0]} is no layer; give it a place in scripts/layers.py"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        name = include[1]
        found = next((it for it in (path.parent / name, src / name) if it.is_file()), None)
        if found and (fault := fault_of(file, Path(os.path.relpath(found, src)))):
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
