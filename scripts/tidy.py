#!/usr/bin/env python3
"""Runs clang-tidy on all that a build folder compiles. Usage: scripts/tidy.py CLANG-TIDY BUILD [PART OF A NAME]

The files that are compiled as one are linted as one, so that the libraries' headers are read once for all of them.
They are pasted together, and not included, because the analyzer and some checks look at the main file only.
A unit that has passed is not linted again until it, a header of ours that it includes, or the set-up changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Clang cannot read GCC's. Without it, a missing include also shows.
PRECOMPILED = re.compile(r"""-include ("[^"]*|\S*)cmake_pch\.hxx"?""")


@dataclass
class Unit:
    pasted: Path
    files: list[Path]
    flags: list[str]


def units_of(build: Path) -> list[Unit]:
    units = []
    for number, entry in enumerate(json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))):
        file = Path(entry["file"])
        files = [file]
        if file.parent.name == "Unity":
            files = [Path(it) for it in re.findall(r'#include "(.*)"', file.read_text(encoding="utf-8"))]
        if files[0].is_relative_to(build):
            continue
        words = shlex.split(PRECOMPILED.sub("", entry["command"]))
        flags = words[1 : words.index("-o")] + [f"-iquote{it}" for it in {file.parent for file in files}]
        units.append(Unit(build / "tidy" / f"{number}.cpp", files, flags))
    return units


def place_of(unit: Unit, pasted_line: int) -> str:
    for file in unit.files:
        length = file.read_bytes().count(b"\n") + 1
        if pasted_line <= length:
            break
        pasted_line -= length
    return f"{file}:{pasted_line}"


def with_headers(files: list[Path]) -> list[Path]:
    found = list(files)
    for file in found:
        for name in re.findall(r'^#include "(.*)"', file.read_text(encoding="utf-8"), re.MULTILINE):
            places = (folder / name for folder in (file.parent, ROOT / "src", ROOT / "tests"))
            if (header := next((it.resolve() for it in places if it.is_file()), None)) and header not in found:
                found.append(header)
    return found


def stamp_of(version: bytes, unit: Unit) -> Path:
    """The file that exists once exactly this has passed."""
    inputs = [ROOT / ".clang-tidy", Path(__file__), *with_headers(unit.files)]
    parts = [version, " ".join(sorted(unit.flags)).encode(), *(it.read_bytes() for it in inputs)]
    return unit.pasted.parent / (hashlib.sha256(b"\0".join(parts)).hexdigest() + ".passed")


def passes(program: str, unit: Unit, stamp: Path) -> bool:
    if stamp.exists():
        return True
    unit.pasted.write_bytes(b"\n".join(file.read_bytes() for file in unit.files))
    command = [program, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(unit.pasted), "--", *unit.flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        place = re.compile(re.escape(str(unit.pasted)) + r":(\d+)")
        print(place.sub(lambda it: place_of(unit, int(it[1])), result.stdout + result.stderr), flush=True)
    else:
        stamp.touch()
    return result.returncode == 0


def main() -> int:
    program, build, part = sys.argv[1], Path(sys.argv[2]).resolve(), "".join(sys.argv[3:])
    units = [unit for unit in units_of(build) if any(part in str(file) for file in unit.files)]
    (build / "tidy").mkdir(exist_ok=True)
    version = subprocess.run([program, "--version"], capture_output=True, check=True).stdout
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(program, unit, stamp_of(version, unit)), units))
    linted = {file for unit in units for file in unit.files}
    missed = [it for top in ("src", "tests") for it in (ROOT / top).rglob("*.cpp") if part in str(it) and it not in linted]
    for file in missed:
        print(f"{file} is not compiled, so it cannot be linted; add it to a target")
    print(f"{len(linted)} files linted")
    return 0 if results and all(results) and not missed else 1


if __name__ == "__main__":
    sys.exit(main())
