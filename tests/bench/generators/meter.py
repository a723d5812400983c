"""Runs a program, and measures it together with every process that it starts."""

import ctypes
import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
LIMIT_S = 600


class FailedError(Exception):
    pass


@dataclass(frozen=True)
class Usage:
    started_s: float  # on the monotonic clock
    cpu_s: float
    peak_mb: float
    output: str


def group_members(group: int) -> list[int]:
    members = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            if os.getpgid(int(name)) == group:
                members.append(int(name))
        except OSError:
            continue
    return members


def memory_mb(pid: int, file: str, key: str) -> float:
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith(key)) * 1024 / 1e6


def group_memory_mb(group: int) -> float:
    """A peer's forked workers share pages, which the sum of their Pss counts once."""
    members = group_members(group)
    shared_out = sum(memory_mb(pid, "smaps_rollup", "Pss:") for pid in members)
    return max([shared_out] + [memory_mb(pid, "status", "VmHWM:") for pid in members])


def measure(argv: list[str], folder: Path, watches_memory: bool) -> Usage:
    # Workers that outlive their parent become ours, so that their time counts too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    env = {**os.environ, "HOME": str(folder), "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "hub")}
    log = folder / "output"
    started_s = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    peaks = [0.0]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05 if watches_memory else 1):
            if watches_memory:
                peaks.append(group_memory_mb(process.pid))
            if time.monotonic() > started_s + LIMIT_S:
                os.killpg(process.pid, signal.SIGKILL)

    watcher = threading.Thread(target=watch)
    watcher.start()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    done.set()
    watcher.join()
    cpu_s = usage.ru_utime + usage.ru_stime
    while group_members(process.pid):
        os.killpg(process.pid, signal.SIGKILL)
        _, _, usage = os.wait4(-process.pid, 0)
        cpu_s += usage.ru_utime + usage.ru_stime
    if process.returncode != 0:
        raise FailedError(f"exit code {process.returncode}: {log.read_text()[-1500:]}")
    return Usage(started_s, cpu_s, max(peaks), log.read_text())
