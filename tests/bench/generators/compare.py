"""The benchmark behind tests/bench/load. Usage: compare.py BUILD LLAMA_BUILD PEERS WORK [PART]..."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import tools
from meter import FailedError
from servers import Server, serving
from tools import Tool, Work

KNOWN_TTFT_MS = 50
OUR_TURNS = 3  # ours and the bare reader are quick, and the margins between them are fine
AGREEMENT_TURNS = 6


def cpu_per_token_us(tool: Tool, server: Server, work: Work) -> float:
    """A long run less a run of one round, which takes start-up off. The server counts the tokens."""
    cpu_s, tokens = [], []
    for each in (replace(work, rounds=1), work):
        before = server.tokens()
        cpu_s.append(tool.run(server, each).cpu_s)
        tokens.append(server.tokens() - before)
    if tokens[1] - tokens[0] < 0.9 * (work.requests - work.streams) * work.reply:
        raise FailedError(f"it got only {tokens[1]:.0f} tokens")
    return 1e6 * (cpu_s[1] - cpu_s[0]) / (tokens[1] - tokens[0])


class Bench:
    def __init__(self, build: Path, llama: Path, peers: Path, folder: Path) -> None:
        self.build, self.llama = build, llama
        self.ours = tools.ours(build, folder)
        self.bare = tools.bare_reader(build, folder)
        self.peers = tools.all_peers(peers, folder)
        self.model = folder / "random.gguf"
        self.targets: list[tuple[str, str, str, bool]] = []
        tools.write_local_files(folder, peers)
        subprocess.run([self.ours.program, "model", "random", self.model], check=True, capture_output=True)

    def simulated_server(self, ttft_ms: float, step_ms: float) -> list[str]:
        return [str(self.build / "tests/fast-server"), "--ttft-ms", str(ttft_ms), "--step-ms", str(step_ms)]

    def real_server(self, slots: int) -> list[str]:
        flags = f"-t 1 -c {slots * 2048} -np {slots} --cache-ram 0 --metrics".split()
        return [str(self.llama / "bin/llama-server"), "-m", str(self.model), *flags]

    def row(self, title: str, figure: Callable[[Tool], float]) -> tuple[float, float, float]:
        """Prints each tool's figure, and gives ours, the bare reader's and the best peer's."""
        turns = [(figure(self.ours), figure(self.bare)) for _ in range(OUR_TURNS)]
        ours, bare = (statistics.median(values) for values in zip(*turns, strict=True))
        cells, found = [f"{ours:.2f}", f"{bare:.2f}"], []
        for peer in self.peers:
            try:
                found.append(figure(peer))
                cells.append(f"{found[-1]:.2f}")
            except (FailedError, OSError, LookupError) as error:
                print(f"{peer.name} was not run: {error}", file=sys.stderr)
                cells.append("not run")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
        return ours, bare, min(found, default=float("nan"))

    def expect(self, title: str, value: float, limit: float) -> None:
        self.targets.append((title, f"{value:.3g}", f"at most {limit:g}", value <= limit))

    def cpu(self, name: str, argv: list[str], work: Work) -> None:
        with serving(argv) as server:
            ours, bare, peer = self.row(f"CPU a token, {name}, µs", lambda tool: cpu_per_token_us(tool, server, work))
        self.expect(f"CPU a token, {name}, over the leanest peer's", ours / peer, 0.1)
        self.expect(f"CPU a token, {name}, over the bare reader's", ours / bare, 2)

    def memory(self, name: str, argv: list[str]) -> None:
        with serving(argv) as server:
            ours, _, peer = self.row(
                f"Peak memory at 64 streams, {name}, MB", lambda tool: tool.run(server, Work(64, 2, reply=64), True).peak_mb
            )
        self.expect(f"Peak memory, {name}, over the leanest peer's", ours / peer, 0.2)

    def launch_ms(self, tool: Tool) -> float:
        with serving(self.simulated_server(0, 0)) as server:
            started_s = tool.run(server, Work(1, 2)).started_s
            return 1000 * (server.metric("first_timed_request_s") - started_s)

    def ttft_error(self, work: Work) -> None:
        with serving(self.simulated_server(KNOWN_TTFT_MS, 10)) as server:
            ours, bare, peer = self.row(
                f"Median error of time to first token, {work.streams} at once, ms",
                lambda tool: abs(tool.ttft_ms(tool.out, tool.run(server, work)) - KNOWN_TTFT_MS),
            )
        self.expect(f"That error at {work.streams}, less the best peer's, ms", ours - peer, 0)
        self.expect(f"That error at {work.streams}, less the bare reader's, ms", ours - bare, 0.2)

    def simulated(self) -> None:
        self.cpu("simulated, 500 t/s a stream", self.simulated_server(5, 2), Work(64, 16))
        self.cpu("simulated, 50 t/s a stream", self.simulated_server(5, 20), Work(64, 4))
        self.memory("simulated", self.simulated_server(5, 10))
        ours, _, peer = self.row("Launch to the first timed request, ms", self.launch_ms)
        self.expect("Launch to the first timed request, over the quickest peer's", ours / peer, 0.05)
        self.ttft_error(Work(1, 30, reply=17))
        self.ttft_error(Work(64, 10, reply=17))

    def real(self) -> None:
        self.cpu("b9222", self.real_server(8), Work(8, 8))
        self.memory("b9222", self.real_server(8))

    def limits(self) -> None:
        with serving([*self.simulated_server(50, 20), "--gather", "1000"]) as server:
            level = tools.our_level(self.ours.run(server, Work(1000, 3, reply=64)))
        self.expect("Of 3,000 requests, 1,000 at once, those lost", 3000 - level["completed"], 0)
        with serving(self.simulated_server(1, 0.5)) as server:
            short, long = Work(64, 160, reply=17), Work(64, 1600, reply=17)
            peaks = [self.ours.run(server, work, True).peak_mb for work in (short, long)]
        each = 1e6 * (peaks[1] - peaks[0]) / (long.requests - short.requests)
        self.expect(f"Bytes for each further request ({peaks[0]:.0f} MB at 10,240, {peaks[1]:.0f} MB at 102,400)", each, 256)

    def llama_bench(self, work: Work) -> tuple[float, float]:
        def rate(flags: str) -> float:
            argv = [str(self.llama / "bin/llama-bench"), "-m", str(self.model), *flags.split()]
            output = subprocess.run([*argv, *f"-t 1 -fa 1 -r {work.rounds} -o json".split()], check=True, capture_output=True)
            return float(statistics.median(json.loads(output.stdout)[0]["samples_ts"]))

        return rate(f"-p {work.prompt} -n 0"), rate(f"-p 0 -n {work.reply} -d {work.prompt}")

    def agreement(self) -> None:
        """The tools take turns, since the machine drifts."""
        work, benchy = Work(1, 7, 512, 128), self.peers[0]
        rates: dict[str, list[tuple[float, float]]] = {}
        with serving([*self.real_server(1), "-fa", "on"]) as server:
            for _ in range(AGREEMENT_TURNS):
                level = tools.our_level(self.ours.run(server, work))
                for clock, key in (("the server's clock", "prefill_ms"), ("time to first token", "ttft_ms")):
                    pair = (1000 * level["mean_prompt_tokens"] / level[key], 1000 / level["tpot_ms"])
                    rates.setdefault(f"llama-bracket, prefill by {clock}", []).append(pair)
                rates.setdefault("llama-bench", []).append(self.llama_bench(work))
                if benchy.program.exists():
                    before = server.prefill_totals()
                    benchy.run(server, work)
                    tokens, seconds = (now - then for now, then in zip(server.prefill_totals(), before, strict=True))
                    rates.setdefault("the server's clock, on llama-benchy's requests", []).append((tokens / seconds, 0))
                    prefill, decode = (tools.benchy_values(benchy.out, key) for key in ("pp_throughput", "tg_throughput"))
                    rates.setdefault(benchy.name, []).append((statistics.median(prefill), statistics.median(decode)))
        print(f"\n| b9222, one stream: median (range) of {AGREEMENT_TURNS} turns | pp512, t/s | tg128, t/s |\n|---|--:|--:|")
        for name, pairs in rates.items():
            cells = [
                f"{statistics.median(it):.0f} ({min(it):.0f} to {max(it):.0f})" if any(it) else ""
                for it in zip(*pairs, strict=True)
            ]
            print(f"| {name} | {' | '.join(cells)} |")


def main() -> int:
    bench = Bench(*(Path(word).resolve() for word in sys.argv[1:5]))
    parts = {"simulated": bench.simulated, "real": bench.real, "limits": bench.limits, "agreement": bench.agreement}
    print(f"| | {' | '.join(tool.name for tool in [bench.ours, bench.bare, *bench.peers])} |\n|---|{'--:|' * 5}")
    for name in sys.argv[5:] or parts:
        parts[name]()
    print("\n| | Measured | Target | |\n|---|--:|---|---|")
    for title, value, target, is_met in bench.targets:
        print(f"| {title} | {value} | {target} | {'met' if is_met else 'MISSED'} |")
    return 0 if all(target[3] for target in bench.targets) else 1


if __name__ == "__main__":
    sys.exit(main())
