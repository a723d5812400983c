"""Ways to spoil what a server computes: its probabilities, vectors and scores."""

import base64
import math
import struct
from collections.abc import Callable

from faults import Test, at, crashes, refuses, when
from messages import Call, Fault, Json, Reply


def with_body(change: Callable[[Json], object]) -> Fault:
    def fault(call: Call) -> Reply:
        reply = call.forward()
        parts = list(reply.parts)
        for part in parts:
            if isinstance(part, dict):
                change(part)
        reply.parts = iter(parts)
        return reply

    return fault


def scores_text(shortest: int = 0) -> Test:
    return lambda call: "n_probs" in call.body and len(call.body.get("prompt", "")) > shortest


def with_logprob(change: Callable[[float], float | None]) -> Fault:
    return with_body(lambda body: [it.update(logprob=change(it["logprob"])) for it in body.get("completion_probabilities", ())])


def with_vectors(change: Callable[[list[float]], list[float]]) -> Fault:
    def edit(body: Json) -> None:
        for item in body.get("data", ()):
            if isinstance(item.get("embedding"), list):
                item["embedding"] = change(item["embedding"])

    return with_body(edit)


def with_scores(change: Callable[[float], float]) -> Fault:
    return with_body(lambda body: [it.update(relevance_score=change(it["relevance_score"])) for it in body.get("results", ())])


def with_texts(change: Callable[[str], str]) -> Fault:
    def fault(call: Call) -> Reply:
        texts = call.body.get("input")
        if texts is not None:
            call.body["input"] = change(texts) if isinstance(texts, str) else [change(it) for it in texts]
        return call.forward()

    return fault


def indexed_by_place(key: str, step: int) -> Fault:
    return with_body(lambda body: [it.update(index=place) for place, it in enumerate(body.get(key, [])[::step])])


def swap_bytes(body: Json) -> None:
    for item in body.get("data", ()):
        if isinstance(item.get("embedding"), str):
            raw = base64.b64decode(item["embedding"])
            item["embedding"] = base64.b64encode(
                struct.pack(f">{len(raw) // 4}f", *struct.unpack(f"<{len(raw) // 4}f", raw))
            ).decode()


def lower_late_tokens(body: Json) -> None:
    for it in body.get("completion_probabilities", [])[500:]:
        it["logprob"] -= 1


BROKEN_FAR: dict[str, Fault] = {
    "text-less-likely-past-5000": when(scores_text(5000), with_logprob(lambda it: it - 1)),
    "text-less-likely-late": when(scores_text(), with_body(lower_late_tokens)),
}

BROKEN_PROBABILITIES: dict[str, Fault] = {
    "text-less-likely": when(scores_text(), with_logprob(lambda it: it - 0.15)),
    "text-less-likely-at-depth": when(scores_text(256), with_logprob(lambda it: it - 0.15)),
    "nan-at-depth": when(scores_text(256), with_logprob(lambda _: None)),
    "crash-on-scoring-at-depth": when(scores_text(256), crashes),
}

BROKEN_VECTORS: dict[str, Fault] = {
    "vectors-not-normalised": with_vectors(lambda it: [3 * number for number in it]),
    "vectors-cut": with_vectors(lambda it: it[: len(it) // 2]),
    "vectors-rotated": with_vectors(lambda it: it[1:] + it[:1]),
    "batch-reversed": indexed_by_place("data", -1),
    "large-batch-repeats": with_body(
        lambda body: [it.update(embedding=body["data"][0]["embedding"]) for it in body.get("data", [])[32:]]
    ),
    "base64-big-endian": with_body(swap_bytes),
    "long-texts-cut": with_texts(lambda it: it[:250]),
    "other-scripts-dropped": with_texts(lambda it: it.encode("ascii", "ignore").decode()),
    "batches-refused": when(lambda call: isinstance(texts := call.body.get("input"), list) and len(texts) > 8, refuses(500)),
    "crash-on-empty-text": when(lambda call: call.body.get("input") == "", crashes),
    "scores-as-probabilities": with_scores(lambda it: 1 / (1 + math.exp(-it))),
    "scores-lose-their-index": indexed_by_place("results", 1),
}

HARMLESS: dict[str, Fault] = {
    "completion-gone": when(at("/completion"), refuses(404)),
    "empty-text-refused": when(lambda call: call.body.get("input") == "", refuses(400)),
}
