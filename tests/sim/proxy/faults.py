"""Ways to spoil a server. Counts and timings stay as they were, unless a fault is about them."""

import copy
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from messages import Call, Fault, Json, Part, Reply, message_of, refusal

Test = Callable[[Call], bool]


def sound(call: Call) -> Reply:
    return call.forward()


def when(test: Test, fault: Fault) -> Fault:
    return lambda call: fault(call) if test(call) else call.forward()


def sometimes(share: float, fault: Fault) -> Fault:
    return when(lambda call: call.number > 0 and call.luck.random() < share, fault)


def after(trigger: Test, fault: Fault) -> Fault:
    """Strikes the first chat request that follows a trigger, as when a slot keeps something of its last task."""
    is_armed = False

    def follows(call: Call) -> bool:
        nonlocal is_armed
        was_armed, is_armed = is_armed, trigger(call)
        return was_armed and not is_armed

    return when(lambda call: call.is_chat and follows(call), fault)


def streams(call: Call) -> bool:
    return call.is_chat and bool(call.body.get("stream"))


def has(key: str) -> Test:
    return lambda call: call.number > 0 and bool(call.body.get(key))


def at(path: str) -> Test:
    return lambda call: call.path == path


def is_long(call: Call) -> bool:
    return call.is_chat and len(call.prompt) > 900


def is_abandoned(call: Call) -> bool:
    return "id_slot" in call.body and "ignore_eos" in call.body


def parts_of(body: Json) -> list[list[Json]]:
    return [it["content"] for it in body.get("messages", ()) if isinstance(it.get("content"), list)]


def repeat_first_picture(body: Json) -> None:
    pictures = [it for parts in parts_of(body) for it in parts if "image_url" in it]
    for it in pictures:
        it["image_url"] = pictures[0]["image_url"]


def reverse_pictures(body: Json) -> None:
    for parts in parts_of(body):
        parts[:-1] = parts[:-1][::-1]


def drop_anthropic_pictures(body: Json) -> None:
    for parts in parts_of(body):
        parts[:] = [it for it in parts if it["type"] != "image"]


def paced(parts: Iterator[Part]) -> Iterator[Part]:
    for part in parts:
        time.sleep(0.01)
        yield part


def refuses(status: int) -> Fault:
    return lambda _: refusal(status)


LEAKED: list[bytes] = []


def leaks(call: Call) -> Reply:
    LEAKED.append(b"x" * (1 << 20))
    return call.forward()


def allows_only_preflight(call: Call) -> Reply:
    if call.body:
        return call.forward()
    reply = call.forward() if call.path != "/v1/chat/completions" else Reply(200, iter([""]))
    reply.headers = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    return reply


TURN = threading.Lock()


def in_turn(call: Call) -> Reply:
    with TURN:
        reply = call.forward()
        reply.parts = iter(list(reply.parts))
    return reply


def crashes(call: Call) -> Reply:
    call.crash()
    return refusal(500)


def with_parts(change: Callable[[Iterator[Part]], Iterator[Part]]) -> Fault:
    def fault(call: Call) -> Reply:
        reply = call.forward()
        if reply.status == 200 and call.number > 0:
            reply.parts = change(reply.parts)
        return reply

    return fault


def with_each(change: Callable[[Json], object]) -> Fault:
    """Changes every JSON object in a reply, at any depth."""

    def walk(value: object) -> None:
        if isinstance(value, dict):
            change(value)
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            walk(item)

    def changed(parts: Iterator[Part]) -> Iterator[Part]:
        for part in parts:
            walk(part)
            yield part

    return with_parts(changed)


def without(key: str) -> Fault:
    return with_each(lambda it: it.pop(key, None))


def with_value(key: str, change: Callable[[Any], object]) -> Fault:
    return with_each(lambda it: it.update({key: change(it[key])}) if it.get(key) is not None else None)


def with_text(change: Callable[[int, str], str]) -> Fault:
    """Changes each piece of content, which is given with its number, from 1."""

    def changed(parts: Iterator[Part]) -> Iterator[Part]:
        numbers = itertools.count(1)
        for part in parts:
            if (message := message_of(part)).get("content"):
                message["content"] = change(next(numbers), message["content"])
            yield part

    return with_parts(changed)


def with_request(change: Callable[[Json], object]) -> Fault:
    def fault(call: Call) -> Reply:
        if call.number > 0:
            change(call.body)
        return call.forward()

    return fault


def ignores(*keys: str) -> Fault:
    return with_request(lambda body: [body.pop(key, None) for key in keys])


def slowed(factor: float, extra_s: float = 0) -> Fault:
    def fault(call: Call) -> Reply:
        start = time.monotonic()
        reply = call.forward()
        arrivals = [(time.monotonic() - start, part) for part in reply.parts]

        def parts() -> Iterator[Part]:
            for at_s, part in arrivals:
                time.sleep(max(start + extra_s + factor * at_s - time.monotonic(), 0))
                yield part

        reply.parts = parts()
        return reply

    return when(lambda call: call.number > 0, fault)


def works_for(seconds: float, step: Callable[[], object]) -> Fault:
    def fault(call: Call) -> Reply:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            step()
        return call.forward()

    return fault


def log_a_slice() -> None:
    print("encoding image slice...", flush=True)
    time.sleep(0.1)


def endless_empty_deltas(parts: Iterator[Part]) -> Iterator[Part]:
    yield from itertools.islice(parts, 20)
    while True:
        time.sleep(0.05)
        yield {"choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": None}]}


def twice_over(parts: Iterator[Part]) -> Iterator[Part]:
    for part in parts:
        yield from [copy.deepcopy(part)] * (2 if message_of(part).get("content") else 1)


def pairs_joined(parts: Iterator[Part]) -> Iterator[Part]:
    held: Part | None = None
    for part in parts:
        if held is None and set(message_of(part)) == {"content"}:
            held = part
            continue
        if held is not None and set(message_of(part)) == {"content"}:
            message_of(part)["content"] = message_of(held)["content"] + message_of(part)["content"]
        elif held is not None:
            yield held
        held = None
        yield part


def last_text_lost(parts: Iterator[Part]) -> Iterator[Part]:
    everything = list(parts)
    for part in [it for it in everything if message_of(it).get("content")][-1:]:
        message_of(part)["content"] = ""
    yield from everything


def stale_replies() -> Fault:
    """A request that arrives beside another gets the prompt of the one before."""
    earlier: list[Any] = []

    def fault(call: Call) -> Reply:
        earlier.append(call.body.get("messages"))
        if call.others_open > 0 and len(earlier) > 1:
            call.body["messages"] = earlier[-2]
        return call.forward()

    return when(lambda call: call.is_chat, fault)


def crossed_streams() -> Fault:
    """Every fourth piece of a stream that runs beside another is the last one that any stream sent."""
    latest = [""]

    def change(number: int, text: str) -> str:
        stray, latest[0] = latest[0], text
        return text if number % 4 else stray

    return when(lambda call: streams(call) and call.others_open > 0, with_text(change))


def first_parts_only(body: Json) -> None:
    for message in body.get("messages") or ():
        if isinstance(message.get("content"), list):
            del message["content"][1:]


def count_only_uncached(it: Json) -> None:
    if "usage" in it and "timings" in it:
        it["usage"]["prompt_tokens"] = it["timings"]["prompt_n"]


def as_plain_text(call: Call) -> Reply:
    reply = call.forward()
    reply.content_type = "text/plain"
    return reply


def errors_as_200(call: Call) -> Reply:
    reply = call.forward()
    reply.status = 200 if reply.status == 400 else reply.status
    return reply


def long_stream(call: Call) -> bool:
    return streams(call) and (call.body.get("max_tokens") or 0) > 20


def is_warm_up(call: Call) -> bool:
    is_no_preflight = call.number == 1 or "logit_bias" in call.body
    return "ignore_eos" in call.body and "seed" not in call.body and is_no_preflight and is_long(call)


def is_first_ever() -> bool:
    """In this folder, over all launches."""
    try:
        Path("struck").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


BROKEN: dict[str, Fault] = {
    # Text
    "empty-after-8": when(streams, with_text(lambda n, text: text if n <= 8 else "")),
    "stuck-after-24": when(streams, with_text(lambda n, text: text if n <= 24 else " the")),
    "every-fifth-token-lost": when(streams, with_text(lambda n, text: text if n % 5 else "")),
    "every-other-token-lost": when(streams, with_text(lambda n, text: text if n % 2 else "")),
    "last-token-lost": when(streams, with_parts(last_text_lost)),
    "chunks-sent-twice": when(streams, with_parts(twice_over)),
    "spaces-lost-in-stream": when(streams, with_text(lambda _, text: text.strip())),
    "unstreamed-text-halved": when(lambda call: not streams(call), with_text(lambda _, text: text[: len(text) // 2])),
    "marker-leaks": with_text(lambda n, text: text + "<|im_end|>" if n in (1, 30) else text),
    "broken-characters": with_text(lambda _, text: text.replace("e", "\ufffd")),
    "utf8-read-as-latin1": with_text(lambda _, text: text.encode().decode("latin-1")),
    "long-prompts-get-no-text": when(is_long, with_text(lambda _n, _text: "")),
    "long-prompts-loop": when(is_long, with_text(lambda n, _: [" round", " and", " about", " we", " go"][n % 5])),
    "long-prompts-get-no-words": when(is_long, with_text(lambda n, _: "\n" * (n % 3) + ",.;"[n * n % 7 % 3])),
    "one-reply-in-four-stuck": sometimes(0.25, with_text(lambda _n, _text: "!")),
    "text-lost-under-load": when(lambda call: call.others_open > 0, with_text(lambda n, text: text if n <= 2 else "")),
    "replies-mixed-up": stale_replies(),
    "streams-crossed": crossed_streams(),
    # What one request leaves to the next
    "400-after-logprobs": after(has("top_logprobs"), refuses(400)),
    "no-text-after-long-chat": after(lambda call: len(call.body.get("messages") or ()) > 12, with_text(lambda _n, _text: "")),
    # Errors and deaths
    "500-in-warm-ups": when(is_warm_up, refuses(500)),
    "500-one-in-ten": sometimes(0.1, refuses(500)),
    "500-for-long-prompts": when(is_long, refuses(500)),
    "500-for-tools": when(has("tools"), refuses(500)),
    "500-after-40-requests": when(lambda call: call.number > 40, refuses(500)),
    "400-after-60-requests": when(lambda call: call.number > 60, refuses(400)),
    "503-when-concurrent": when(lambda call: call.number > 0 and call.others_open > 0, refuses(503)),
    "tokenize-fails-one-in-three": when(lambda call: call.path == "/tokenize" and call.luck.random() < 0.33, refuses(500)),
    "completions-gone": when(at("/v1/completions"), refuses(404)),
    "messages-gone": when(at("/v1/messages"), refuses(404)),
    "responses-gone": when(at("/v1/responses"), refuses(404)),
    "models-gone": when(at("/v1/models"), refuses(404)),
    "crash-at-request-101": when(lambda call: call.number == 101, crashes),
    "crash-on-responses": when(at("/v1/responses"), crashes),
    "crash-on-long-prompts": when(is_long, crashes),
    "crash-on-logprobs": when(has("top_logprobs"), crashes),
    "crash-at-request-60": when(lambda call: call.number == 60, crashes),
    "stream-cut-at-20": when(streams, with_parts(lambda parts: itertools.islice(parts, 20))),
    "no-done": with_parts(lambda parts: (it for it in parts if it != "[DONE]")),
    "endless-empty-deltas": when(long_stream, with_parts(endless_empty_deltas)),
    "unstreamed-json-cut": when(lambda call: not streams(call), with_parts(lambda parts: (json.dumps(it)[:-9] for it in parts))),
    # Time
    "three-times-slower": slowed(3),
    "first-token-late": slowed(1, 0.4),
    "slow-tail": sometimes(0.15, slowed(10)),
    "stall-one-in-five": sometimes(0.2, slowed(1, 1.5)),
    "cache-off": with_request(lambda body: body.update(cache_prompt=False)),
    # Settings
    "stop-ignored": ignores("stop"),
    "grammar-ignored": ignores("grammar"),
    "schema-ignored": ignores("response_format", "json_schema"),
    "tools-ignored": ignores("tools", "tool_choice"),
    "limit-doubled": with_request(lambda body: body.update(max_tokens=2 * body["max_tokens"]) if "max_tokens" in body else None),
    "limit-capped-at-20": with_request(lambda body: body.update(max_tokens=min(body.get("max_tokens") or 20, 20))),
    "prompt-cut": when(is_long, with_request(lambda body: body["messages"][-1].update(content="Go on."))),
    "second-part-lost": with_request(first_parts_only),
    "instructions-ignored": ignores("instructions"),
    "top-p-ignored": ignores("top_p"),
    "seed-ignored": ignores("seed"),
    "penalty-ignored": ignores("presence_penalty"),
    # Shape
    "usage-gone": without("usage"),
    "finish-reason-gone": without("finish_reason"),
    "role-gone": without("role"),
    "id-gone": without("id"),
    "logprobs-gone": without("logprobs"),
    "length-called-stop": with_value("finish_reason", lambda it: "stop" if it == "length" else it),
    "counts-as-text": with_value("total_tokens", str),
    "counts-zero": with_value("completion_tokens", lambda _: 0),
    "cached-tokens-uncounted": with_each(count_only_uncached),
    "errors-as-200": errors_as_200,
    "wrong-content-type": when(streams, as_plain_text),
    # Tool calls
    "calls-gone": without("tool_calls"),
    "call-index-gone": with_each(lambda it: it.pop("index", None) if "function" in it else None),
    "arguments-quotes-single": with_value("arguments", lambda it: str(it).replace('"', "'")),
    "call-names-upper-case": with_value("function", lambda it: {**it, "name": it["name"].upper()} if "name" in it else it),
    "calls-finish-as-stop": with_value("finish_reason", lambda it: "stop" if it == "tool_calls" else it),
    "second-call-lost": with_value("tool_calls", lambda calls: [it for it in calls[:1] if not it.get("index")]),
}

# These need a long context, a router, a session or options that the scorecard's runs do not have.
BROKEN_ELSEWHERE: dict[str, Fault] = {
    "first-picture-twice": with_request(repeat_first_picture),
    "pictures-reversed": with_request(reverse_pictures),
    "pictures-fail": when(lambda call: "image_url" in call.prompt, refuses(500)),
    "messages-drop-pictures": with_request(drop_anthropic_pictures),
    "pictures-fail-with-grammars": when(lambda call: "image_url" in call.prompt and "grammar" in call.body, refuses(500)),
    "grammars-fail": when(has("grammar"), refuses(500)),
    "streams-unbatched": in_turn,
    "preflight-only": allows_only_preflight,
    "bias-leaks": when(lambda call: "logit_bias" in call.body, leaks),
    "completions-wear-out": when(lambda call: call.path == "/v1/completions" and call.number > 10, refuses(500)),
    "grammar-slow": when(lambda call: "grammar" in call.body, with_parts(paced)),
    "uncached-with-tools": when(lambda call: "tools" in call.body, with_request(lambda body: body.update(cache_prompt=False))),
    "out-of-memory-when-full": when(lambda call: len(call.body.get("prompt", "")) > 2000, refuses(500)),
    "hang-up-ignored": when(is_abandoned, with_parts(lambda parts: iter(list(parts)))),
    "spoilt-after-hang-up": after(is_abandoned, with_text(lambda _n, _text: " leftover")),
    "long-replies-compute-first": when(long_stream, works_for(5, time.monotonic)),
    "long-replies-log-first": when(long_stream, works_for(5, log_a_slice)),
    "long-replies-spin": when(long_stream, works_for(600, time.monotonic)),
    "long-replies-cut": when(long_stream, with_parts(lambda parts: itertools.islice(parts, 3))),
    "crash-on-chat-grammars": when(lambda call: call.is_chat and "grammar" in call.body, crashes),
    "completions-leak-marker": when(at("/v1/completions"), with_value("text", lambda it: it + "<|im_end|>")),
    "routed-to-a": with_request(lambda body: body.update(model="a") if "messages" in body else None),
    "unload-ignored": when(at("/models/unload"), lambda _: Reply(200, iter([{"success": True}]))),
    "error-quotes-prompt": when(lambda call: "otter" in call.prompt, lambda call: refusal(500, call.prompt)),
}

HARMLESS: dict[str, Fault] = {
    "sound": sound,
    "500-one-in-100": sometimes(0.01, refuses(500)),
    "500-one-in-30": sometimes(0.033, refuses(500)),
    "cut-one-in-50": sometimes(0.02, with_parts(lambda parts: itertools.islice(parts, 0))),
    "stall-one-in-20": sometimes(0.05, slowed(1, 0.4)),
    "jitter": lambda call: slowed(1, call.luck.random() * 0.03)(call),
    "stuck-one-in-20": sometimes(0.05, with_text(lambda _n, _text: "!")),
    "500-once": when(lambda call: call.body.get("user") == "someone" and is_first_ever(), refuses(500)),
    "one-case-slow": when(lambda call: call.body.get("user") == "someone", slowed(1, 12)),
    "first-request-slow": when(lambda call: call.number == 1, slowed(1, 3)),
    "fingerprint-gone": without("system_fingerprint"),
    "new-field": with_each(lambda it: it.update(served_by="x") if "choices" in it else None),
    "timings-trimmed": without("prompt_per_token_ms"),
    "other-ids": with_value("id", lambda it: it + "x" if isinstance(it, str) else it),
    "chunks-joined": when(streams, with_parts(pairs_joined)),
}
