"""How each generator is given the same work, and where it reports its time to first token."""

import hashlib
import json
import random
import shutil
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from meter import Usage, measure
from servers import Server

# Each is one token of the random model.
WORDS = "baker captain farmer teacher letter bridge engine garden window river table market narrow quiet found the"
BOOK = "book.txt"
CACHED_TOKENIZER = "local/tokenizer"

MAKE_TOKENIZER = """
from tokenizers import ByteLevelBPETokenizer
from transformers import PreTrainedTokenizerFast
bpe = ByteLevelBPETokenizer()
bpe.train(["book.txt"], vocab_size=1000, show_progress=False)
bpe.save("bpe.json")
PreTrainedTokenizerFast(tokenizer_file="bpe.json").save_pretrained("tokenizer")
"""


@dataclass(frozen=True)
class Work:
    streams: int
    rounds: int
    prompt: int = 64
    reply: int = 256

    @property
    def requests(self) -> int:
        return self.streams * self.rounds


@dataclass(frozen=True)
class Tool:
    name: str
    program: Path
    folder: Path
    arguments: Callable[[Server, Work, Path], str]  # split at spaces; files are relative to the folder
    ttft_ms: Callable[[Path, Usage], float]

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def run(self, server: Server, work: Work, watches_memory: bool = False) -> Usage:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        arguments = self.arguments(server, work, self.folder / "tokenizer").split()
        return measure([str(self.program), *arguments], self.folder, watches_memory)


def write_local_files(folder: Path, peers: Path) -> None:
    words = random.Random(1).choices(WORDS.split(), k=100_000)
    (folder / BOOK).write_text(" ".join(words))
    # llama-benchy downloads its book unless this has it.
    cache = folder / ".cache/llama-benchy"
    cache.mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / BOOK, cache / f"{hashlib.md5(BOOK.encode()).hexdigest()}.txt")
    for python in peers.glob("*/bin/python"):
        if subprocess.run([python, "-c", MAKE_TOKENIZER], cwd=folder, capture_output=True, check=False).returncode != 0:
            continue
        # Offline, aiperf takes a tokenizer only from the hub's cache.
        stored = folder / "hub" / f"models--{CACHED_TOKENIZER.replace('/', '--')}"
        shutil.copytree(folder / "tokenizer", stored / "snapshots" / ("0" * 40))
        (stored / "refs").mkdir()
        (stored / "refs/main").write_text("0" * 40)
        return


def our_level(usage: Usage) -> dict[str, float]:
    """The first level of our report, with `ttft_ms` and the like at their medians."""
    level = json.loads(usage.output[usage.output.index("{") :])["load"][0]
    return {key: value.get("p50", 0) if isinstance(value, dict) else value for key, value in level.items()}


def benchy_values(out: Path, key: str) -> list[float]:
    return list(json.loads((out / "result.json").read_text())["benchmarks"][0][key]["values"])


def ours(build: Path, folder: Path) -> Tool:
    return Tool(
        "llama-bracket",
        build / "llama-bracket",
        folder,
        lambda server, work, _: (
            f"load --server {server.url} --concurrency {work.streams} --requests {work.requests} "
            f"-p {work.prompt} -n {work.reply} --corpus {BOOK} --out out -o json"
        ),
        lambda _, usage: our_level(usage)["ttft_ms"],
    )


def bare_reader(build: Path, folder: Path) -> Tool:
    return Tool(
        "bare reader",
        build / "tests/bare-reader",
        folder,
        lambda server, work, _: f"{server.port} {work.streams} {work.requests} {work.prompt} {work.reply}",
        lambda _, usage: float(usage.output),
    )


def benchy_arguments(server: Server, work: Work, tokenizer: Path) -> str:
    return (
        f"--base-url {server.url}/v1 --model model --tokenizer {tokenizer} --book-url {BOOK} --pp {work.prompt} "
        f"--tg {work.reply} --exact-tg --concurrency {work.streams} --runs {work.rounds} --extra-body cache_prompt=false "
        "--skip-coherence --format json --save-result out/result.json"
    )


def guidellm_arguments(server: Server, work: Work, tokenizer: Path) -> str:
    return (
        f"run --backend kind=openai_http,target={server.url},model=model --profile kind=concurrent,streams={work.streams} "
        f"--constraint kind=max_requests,count={work.requests} --tokenizer kind=huggingface_auto,model={tokenizer} "
        f"--data kind=synthetic_text,prompt_tokens={work.prompt},output_tokens={work.reply} "
        "--output kind=json,path=out/result.json --disable-console"
    )


def guidellm_ttft_ms(out: Path, _: Usage) -> float:
    metrics = json.loads((out / "result.json").read_text())["benchmarks"][0]["metrics"]
    return float(metrics["time_to_first_token_ms"]["successful"]["median"])


def aiperf_arguments(server: Server, work: Work, _: Path) -> str:
    return (
        f"profile --url {server.url} --model model --tokenizer {CACHED_TOKENIZER} --endpoint-type chat --streaming "
        f"--concurrency {work.streams} --request-count {work.requests} --isl {work.prompt} --osl {work.reply} "
        "--extra-inputs ignore_eos:true --use-server-token-count --no-gpu-telemetry --no-server-metrics --ui none "
        "--artifact-dir out"
    )


def aiperf_ttft_ms(out: Path, _: Usage) -> float:
    return float(json.loads((out / "profile_export_aiperf.json").read_text())["time_to_first_token"]["p50"])


def benchy_ttft_ms(out: Path, _: Usage) -> float:
    return statistics.median(benchy_values(out, "e2e_ttft"))


def all_peers(peers: Path, folder: Path) -> list[Tool]:
    return [
        Tool(name, peers / name / "bin" / name, folder, arguments, ttft_ms)
        for name, arguments, ttft_ms in [
            ("llama-benchy", benchy_arguments, benchy_ttft_ms),
            ("guidellm", guidellm_arguments, guidellm_ttft_ms),
            ("aiperf", aiperf_arguments, aiperf_ttft_ms),
        ]
    ]
