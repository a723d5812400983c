"""Runs every pair, and prints the table of docs/verdicts.md. Usage: score.py TOOL CACHE WORK [PATTERN]..."""

import functools
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
BUILDS = (5649, 6191, 6441, 6999, 7327, 7700, 7880, 8224, 8606, 8646, 9222)
# The checks shrink their prompts to fit, and the packaged builds are slow with a trained model.
TRAINED_FLAGS = "-t 1 -c 1536 --jinja"
# They have no fast code for f16, so this halves their time. A side's flags override it.
FAST_ATTENTION = "LLAMA_ARG_FLASH_ATTN=off LLAMA_ARG_CACHE_TYPE_K=f32 LLAMA_ARG_CACHE_TYPE_V=f32"
RANDOM_FLAGS = f"-t 1 -c 4096 --jinja --chat-template-file {TESTS}/data/templates/json-calls.jinja"
# The margin is wide so that a noisy host's "cannot tell" does not pass for a catch.
SHORT_RUN = "-p 256 -n 64 --margin 40 --brackets 2 --timeout 10s"
QUALITY_RUN = "--checks quality -- -t 1 -c 768"
VECTORS_RUN = "--margin 40 --brackets 2 -r 2 -- -t 1"


@dataclass(frozen=True)
class Pair:
    group: str
    name: str
    old: str
    new: str
    is_trained: bool = False
    options: str = ""  # in place of the usual ones; the sides then name their models

    def is_wrong(self, code: int) -> bool:
        return code == 0 if self.group.startswith("Broken") else code == 1 and self.group.startswith("Harmless")


@functools.cache
def broken_faults(table: str = "BROKEN") -> list[str]:
    script = f"import proxy; print(*proxy.{table})"
    return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=TESTS / "sim/proxy", text=True).split()


def quality_pairs(cache: Path) -> list[Pair]:
    def side(change: str = "") -> str:
        number = change[1:] if change.startswith("b") else 9222
        weights = f"-{change}" if change.startswith("Q") else ""
        flags = change if change.startswith("-") else ""
        return f"{FAST_ATTENTION} {cache}/llama-{number}/bin/llama-server -m {cache}/smollm2-135m{weights}.gguf {flags}"

    groups = {
        "Broken: computes worse, quality alone": (
            *("Q4_0", "--rope-freq-base 2000", "--rope-freq-base 150", "--rope-freq-scale 0.5"),
            "--override-kv llama.attention.layer_norm_rms_epsilon=float:0.01",
        ),
        "Harmless: rounds differently, quality alone": (
            *(f"b{it}" for it in BUILDS),
            *("-ub 16", "-ub 7", "-b 64", "-np 2 -kvu", "-fa on", "-ctk f16 -ctv f16", "-ctk q8_0", "-fa on -ctk q8_0 -ctv q8_0"),
            *("--no-repack", "--spec-type ngram-simple"),
        ),
    }
    return [Pair(group, it, side(), side(it), options=QUALITY_RUN) for group, changes in groups.items() for it in changes]


def vector_pairs(cache: Path) -> list[Pair]:
    def side(model: str, change: str = "") -> str:
        number = change[1:] if change[1:].isdigit() else 9222
        server = f"{cache}/llama-{number}/bin/llama-server -m {cache}/{model}.gguf"
        if change in broken_faults("BROKEN_VECTORS"):
            return f"{sys.executable} {TESTS}/sim/proxy/proxy.py {change} {server}"
        return f"{server} {change if change.startswith('-') else ''}"

    broken = [("minilm", "--pooling last"), ("minilm", "--pooling cls"), ("minilm", "-np 8"), ("reranker", "-np 8")]
    broken += [("reranker" if "score" in it else "minilm", it) for it in broken_faults("BROKEN_VECTORS")]
    harmless = [(model, it) for model in ("minilm", "reranker") for it in ("b8646", "b9222", "--no-mmap")]
    return [
        Pair(f"{kind}: embeddings and reranking", f"{model} {it}", side(model), side(model, it), options=VECTORS_RUN)
        for kind, changes in (("Broken", broken), ("Harmless", harmless))
        for model, it in changes
    ]


def all_pairs(cache: Path) -> list[Pair]:
    def build(number: int = 9222, flags: str = "") -> str:
        return f"{FAST_ATTENTION} {cache}/llama-{number}/bin/llama-server {flags}"

    def proxy(fault: str, number: int = 9222) -> str:
        return f"{sys.executable} {TESTS}/sim/proxy/proxy.py {fault} {cache}/llama-{number}/bin/llama-server"

    def broken_by(fault: str) -> Pair:
        # With the test template b9222 keeps to no schema, so there is nothing to break.
        number = 8224 if fault == "schema-ignored" else 9222
        old, new = proxy("sound", number), proxy(fault, number)
        return Pair("Broken: behind a proxy", fault, old, new, is_trained=fault == "replies-mixed-up")

    pairs = [broken_by(fault) for fault in broken_faults()]
    for flags in ("--rope-freq-base 150", "--rope-freq-scale 8", "--special", "--no-cache-prompt"):
        pairs.append(Pair("Broken: b9222 by a flag, trained model", flags, build(), build(flags=flags), is_trained=True))
    flaky = ("500-one-in-100", "500-one-in-30", "cut-one-in-50", "stall-one-in-20", "stuck-one-in-20", "jitter")
    for fault in (*flaky, "first-request-slow", "sound"):
        pairs.append(Pair("Harmless: equal sides, both flaky, noisy or slow to load", fault, proxy(fault), proxy(fault)))
    for fault in ("fingerprint-gone", "new-field", "timings-trimmed", "other-ids", "chunks-joined", "first-request-slow"):
        pairs.append(Pair("Harmless: only new differs", "new " + fault, proxy("sound"), proxy(fault)))
    for flags in ("-ub 128", "-b 1024", "-fa on", "-fa on -ctk q8_0 -ctv q8_0", "--no-mmap", "--cache-ram 1024"):
        pairs.append(Pair("Harmless: b9222 with a flag, trained model", flags, build(), build(flags=flags), is_trained=True))
    for number in BUILDS:
        pairs.append(
            Pair(
                "Harmless: a build against itself, trained model",
                f"{number}={number}",
                build(number),
                build(number),
                is_trained=True,
            )
        )
    for old, new in zip(BUILDS, BUILDS[1:], strict=False):
        pairs.append(Pair("Neighbouring builds, trained model", f"{old}>{new}", build(old), build(new), is_trained=True))
    return pairs + quality_pairs(cache) + vector_pairs(cache)


def main(tool: str, cache: str, work: str, *patterns: str) -> int:
    random_model = f"{work}/random.gguf"
    subprocess.run([tool, "model", "random", random_model], check=False, capture_output=True)
    codes: dict[str, Counter[int]] = {}
    wrong = []
    for number, pair in enumerate(all_pairs(Path(cache))):
        if patterns and not any(fnmatch(f"{pair.group}: {pair.name}", f"*{it}*") for it in patterns):
            continue
        model = f"{cache}/smollm2-135m.gguf" if pair.is_trained else random_model
        flags = TRAINED_FLAGS if pair.is_trained else RANDOM_FLAGS
        options = f"-o json --no-lock --out {work}/{number:03} " + (pair.options or f"-m {model} {SHORT_RUN} -- {flags}")
        done = subprocess.run(
            [tool, "compare", "--old", pair.old, "--new", pair.new, *options.split()],
            check=False,
            capture_output=True,
            text=True,
        )
        report = json.loads(done.stdout) if done.stdout else {"reason": done.stderr, "seconds": 0}
        print(f"{number:03} exit {done.returncode} {report['seconds']:4.0f} s  {pair.name}: {report['reason']}", file=sys.stderr)
        codes.setdefault(pair.group, Counter())[done.returncode] += 1
        wrong += [pair.name] if pair.is_wrong(done.returncode) else []
    print("| Pairs | All | Pass | Regression | Inconclusive | Error |\n|---|--:|--:|--:|--:|--:|")
    for group, count in codes.items():
        print(f"| {group} | {count.total()} | {count[0]} | {count[1]} | {count[3]} | {count[4] + count[2]} |")
    print(f"\nWrong verdicts: {', '.join(wrong) or 'none'}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
