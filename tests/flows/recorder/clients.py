"""Talks to a server through the real OpenAI and Anthropic SDKs, and prints what they made of it. Usage: clients.py URL KEY"""

import sys

import anthropic
import openai
from anthropic.types import MessageParam, ToolParam
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam

NOTES = " ".join(f"Ledger line {number} says that the heron owes the otter a fish." for number in range(12))
SCHEMA: dict[str, object] = {"type": "object", "properties": {"line": {"type": "integer"}}, "required": ["line"]}


def with_openai(url: str, key: str) -> None:
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, default_headers={"Cookie": "sid=crumb-7"})
    tool: ChatCompletionFunctionToolParam = {"type": "function", "function": {"name": "read_ledger", "parameters": SCHEMA}}
    messages: list[ChatCompletionMessageParam] = [{"role": "system", "content": NOTES}]
    print("models", len(client.models.list().data))
    for turn in range(3):
        messages.append({"role": "user", "content": f"What does line {turn} say? My key is {key}."})
        if turn == 1:
            whole = client.chat.completions.create(model="m", messages=messages, tools=[tool], max_tokens=8, temperature=0)
            text = whole.choices[0].message.content or ""
        else:
            chunks = client.chat.completions.create(
                model="m", messages=messages, tools=[tool], max_tokens=8, temperature=0, stream=True
            )
            text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        print("chat", text)
        messages.append({"role": "assistant", "content": text})
    events = client.responses.create(model="m", input=NOTES, max_output_tokens=8, temperature=0, stream=True)
    print("responses", "".join(it.delta for it in events if it.type == "response.output_text.delta"))


def with_anthropic(url: str, key: str) -> None:
    client = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
    tool: ToolParam = {"name": "read_ledger", "input_schema": SCHEMA}
    greedy = {"temperature": 0}
    system = f"Be brief. {NOTES}"
    messages: list[MessageParam] = [{"role": "user", "content": "Who owes whom?"}]
    with client.messages.stream(
        model="m", system=system, messages=messages, tools=[tool], max_tokens=8, extra_body=greedy
    ) as stream:
        text = stream.get_final_text()
    print("messages", text)
    messages += [{"role": "assistant", "content": text}, {"role": "user", "content": "And why?"}]
    whole = client.messages.create(model="m", system=system, messages=messages, tools=[tool], max_tokens=8, extra_body=greedy)
    print("messages", "".join(block.text for block in whole.content if block.type == "text"))


if __name__ == "__main__":
    with_openai(sys.argv[1], sys.argv[2])
    with_anthropic(sys.argv[1], sys.argv[2])
