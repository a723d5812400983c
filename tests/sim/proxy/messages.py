"""One request and its reply, as a fault sees them."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Part = Json | str  # an event of a stream or a whole body; text is sent as it is


@dataclass
class Reply:
    status: int
    parts: Iterator[Part]
    is_stream: bool = False
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    path: str
    body: Json
    number: int  # among this process's completions, from 1; 0 for any other request
    others_open: int
    forward: Callable[[], Reply]  # sends the body, as it is by then
    crash: Callable[[], None]
    luck: random.Random = field(default_factory=random.Random)

    @property
    def is_chat(self) -> bool:
        return self.path.endswith("/chat/completions")

    @property
    def prompt(self) -> str:
        return str(self.body.get("messages", ""))


Fault = Callable[[Call], Reply]


def refusal(status: int, message: str = "simulated") -> Reply:
    return Reply(status, iter([{"error": {"code": status, "message": message, "type": "server_error"}}]))


def message_of(part: Part) -> Json:
    """The message, or its delta. Changing it changes the part."""
    choices = part.get("choices") if isinstance(part, dict) else None
    return (choices[0].get("delta") or choices[0].get("message") or {}) if choices else {}
