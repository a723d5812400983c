#include "harness/calls/judge.hpp"

#include "base/json.hpp"
#include "base/lists.hpp"
#include "llama/requests/schema.hpp"

namespace bracket {
namespace {

using Fault = std::optional<Problem>;
using Value = nlohmann::json;  // compares objects whatever the order of their keys

constexpr std::size_t k_longest_shown = 160;

Value value_of(const std::string& json) {
  return Value::parse(json, nullptr, false);
}

std::string shown(const Value& value) {
  if (value.is_string()) return visible(value.get<std::string>());
  return fmt::format("{} ({})",
                     shorten(value.dump(-1, ' ', false, Value::error_handler_t::replace), k_longest_shown),
                     value.type_name());
}

Fault compare_values(const std::string& place, const Value& expected, const Value& received,
                     bool allows_extra) {
  if (expected.is_object() && received.is_object()) {
    for (const auto& [key, value] : expected.items()) {
      const std::string inner = fmt::format("{}.{}", place, key);
      if (!received.contains(key)) return Problem{Outcome::wrong_value, inner, shown(value), "nothing"};
      if (auto fault = compare_values(inner, value, received[key], allows_extra)) return fault;
    }
    if (allows_extra) return std::nullopt;
  } else if (expected.is_array() && received.is_array() && expected.size() == received.size()) {
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (auto fault =
              compare_values(fmt::format("{}[{}]", place, i), expected[i], received[i], allows_extra))
        return fault;
    }
    return std::nullopt;
  }
  if (expected == received) return std::nullopt;
  if (expected.is_string() && received.is_string()) {
    auto [wanted, got] =
        contrast(expected.get_ref<const std::string&>(), received.get_ref<const std::string&>());
    return Problem{Outcome::wrong_value, place, wanted, got};
  }
  const bool retyped = std::string_view(expected.type_name()) != received.type_name();
  return Problem{retyped ? Outcome::retyped : Outcome::wrong_value, place, shown(expected), shown(received)};
}

std::string call_names(const std::vector<ToolCall>& calls) {
  auto names = mapped(calls, [&](const auto& call) { return call.name; });
  return shorten(fmt::format("{} ({})", counted(std::ssize(calls), "call"), join(names, ", ")),
                 k_longest_shown);
}

Fault compare_calls(const std::vector<ToolCall>& expected, std::vector<ToolCall> received,
                    const Strictness& strictness) {
  const auto compare = [&](const ToolCall& wanted, const ToolCall& got) -> Fault {
    if (wanted.name != got.name)
      return Problem{Outcome::wrong_value, "the tool's name", visible(wanted.name), visible(got.name)};
    return compare_values(wanted.name, value_of(wanted.arguments), value_of(got.arguments),
                          !strictness.scripted);
  };
  for (const auto& wanted : expected) {
    const auto last = strictness.scripted ? received.begin() + 1 : received.end();
    const auto match =
        std::find_if(received.begin(), last, [&](const ToolCall& got) { return !compare(wanted, got); });
    if (match == last) return compare(wanted, received.front());
    received.erase(match);
  }
  return std::nullopt;
}

Fault check_arguments_parse(const Reply& reply) {
  if (!reply.non_string_arguments.empty())
    return Problem{Outcome::bad_json, "arguments", "a string that holds JSON",
                   shorten(reply.non_string_arguments, k_longest_shown)};
  for (const auto& call : reply.calls) {
    if (!parse_json(call.arguments).value_or(Json()).is_object())
      return Problem{Outcome::bad_json, "arguments", "a JSON object", visible(call.arguments)};
  }
  return std::nullopt;
}

Fault check_schemas(const ToolCase& tool_case, const Reply& reply) {
  for (const auto& call : reply.calls) {
    const auto tool =
        std::ranges::find_if(tool_case.tools, [&](const Tool& it) { return it.name == call.name; });
    if (tool == tool_case.tools.end())
      return Problem{Outcome::wrong_value, "the tool's name", "one that was offered", visible(call.name)};
    if (const auto key = undeclared_key(tool->schema, call.arguments); !key.empty()) {
      return Problem{Outcome::breaks_schema, call.name, "only the parameters of the schema",
                     "also " + visible(key)};
    }
    if (auto violation = schema_violation(tool->schema, call.arguments); !violation.empty()) {
      return Problem{Outcome::breaks_schema, shorten(violation, k_longest_shown),
                     "arguments that fit the schema", visible(call.arguments)};
    }
  }
  return std::nullopt;
}

Fault check_envelope(const ToolCase& tool_case, const Reply& reply) {
  Strings ids;
  for (const auto& call : reply.calls) {
    if (call.id.empty() || has(ids, call.id))
      return Problem{Outcome::bad_envelope, "id", "one of its own for each call", visible(call.id)};
    ids.push_back(call.id);
  }
  if (reply.finish_reason == "length")
    return Problem{Outcome::out_of_tokens, "the reply", "its end within max_tokens", visible(reply.content)};
  // OpenAI itself says "stop" when the request named the tool.
  const std::string wanted = reply.calls.empty() ? "stop" : "tool_calls";
  if (reply.finish_reason == wanted ||
      (reply.finish_reason == "stop" && tool_case.tool_choice.starts_with('{')))
    return std::nullopt;
  return Problem{Outcome::bad_envelope, "finish_reason", visible(wanted), visible(reply.finish_reason)};
}

Fault check_markup(const ToolCase& tool_case, const Reply& reply, const Strictness& strictness) {
  std::vector<std::string_view> marks = {
      "tool_call>", "tool_calls>", "<function",   "</function",   "<parameter",     "</parameter",
      "<invoke",    "<arg_key>",   "<arg_value>", "[TOOL_CALLS]", "[ARGS]",         "<|",
      "|>",         "<\uFF5C",     "<TOOLCALL>",  "</s>",         "\"arguments\":", "\"parameters\":"};
  if (!strictness.reasoning_in_content) marks.insert(marks.end(), {"<think>", "</think>", "[THINK]"});
  for (const auto mark : marks) {
    const auto at = reply.content.find(mark);
    if (at == std::string::npos || contains(tool_case.expected.content, mark)) continue;
    const std::size_t from = at > k_longest_shown / 2 ? utf8_floor(reply.content, at - 20) : 0;
    return Problem{Outcome::leaked_markup, "content", "no markup",
                   (from > 0 ? "..." : "") + visible(std::string_view(reply.content).substr(from))};
  }
  return std::nullopt;
}

Fault check_delivery(const Reply& reply) {
  if (!reply.ok())
    return Problem{Outcome::http_error, "the reply", "HTTP 200 and a complete body", reply.error};
  if (reply.finish_reason == "length" && reply.calls.empty() && is_still_reasoning(reply))
    return Problem{Outcome::reasoning_used_budget, "the reply",
                   "an answer within max_tokens (try --no-think)",
                   fmt::format("{} bytes of reasoning", reply.reasoning.size() + reply.content.size())};
  if (!reply.framing_fault.empty())
    return Problem{Outcome::bad_envelope, "tool_calls",
                   "each with an index of its own and the type \"function\"", reply.framing_fault};
  return check_arguments_parse(reply);
}

Fault check_count(const ToolCase& tool_case, const Reply& reply) {
  const auto& expected = tool_case.expected.calls;
  if (reply.calls.size() == expected.size()) return std::nullopt;
  const std::string received =
      reply.calls.empty() ? "only the content " + visible(reply.content) : call_names(reply.calls);
  return Problem{reply.calls.size() < expected.size() ? Outcome::no_call : Outcome::extra_call, "tool_calls",
                 expected.empty() ? "none" : call_names(expected), received};
}

// Templates pad content and reasoning with whitespace, which is not the parser's doing.
Fault compare_text(const char* place, std::string_view expected, std::string_view received,
                   bool may_hold_more) {
  if (may_hold_more ? contains(received, trim(expected)) : trim(expected) == trim(received))
    return std::nullopt;
  auto [wanted, got] = contrast(trim(expected), trim(received));
  return Problem{Outcome::wrong_value, place, wanted, got};
}

Fault check_text(const ToolCase& tool_case, const Reply& reply, const Strictness& strictness) {
  const Message& expected = tool_case.expected;
  if (!strictness.scripted) {
    if (!reply.calls.empty() || !trim(reply.content).empty()) return std::nullopt;
    return Problem{Outcome::wrong_value, "content", "an answer", visible(reply.content)};
  }
  const bool mixed = strictness.reasoning_in_content;
  if (auto fault = compare_text("content", expected.content, reply.content, mixed)) return fault;
  return compare_text("reasoning_content", expected.reasoning,
                      mixed ? reply.reasoning + reply.content : reply.reasoning, mixed);
}

}  // namespace

std::pair<std::string, std::string> contrast(std::string_view expected, std::string_view received) {
  const auto same = static_cast<std::size_t>(
      std::mismatch(expected.begin(), expected.end(), received.begin(), received.end()).first -
      expected.begin());
  const std::size_t from = same > k_longest_shown / 2 ? utf8_floor(expected, same - 20) : 0;
  const std::string lead = from > 0 ? "..." : "";
  return {lead + visible(expected.substr(from)), lead + visible(received.substr(from))};
}

std::string visible(std::string_view text) {
  return replace_all(to_text(shorten(text, k_longest_shown)), " ", "\u00B7");
}

// The order puts a cause ahead of its effects: a call that leaked into the content is also a missing call.
Problem judge_reply(const ToolCase& tool_case, const Reply& reply, const Strictness& strictness) {
  Fault fault = check_delivery(reply);
  if (!fault && reply.calls.size() < tool_case.expected.calls.size())
    fault = check_markup(tool_case, reply, strictness);
  if (!fault) fault = check_count(tool_case, reply);
  if (!fault) fault = compare_calls(tool_case.expected.calls, reply.calls, strictness);
  if (!fault) fault = check_schemas(tool_case, reply);
  if (!fault) fault = check_markup(tool_case, reply, strictness);
  if (!fault) fault = check_text(tool_case, reply, strictness);
  if (!fault) fault = check_envelope(tool_case, reply);
  return fault.value_or(Problem());
}

Problem judge_forbidden(const ToolCase& tool_case, const Reply& reply) {
  // A server that refuses the call, or makes it fit, has not let it through.
  if (check_delivery(reply) || !check_schemas(tool_case, reply)) return {};
  return {Outcome::breaks_schema, "the grammar", "that it forbids what the schema does",
          visible(reply.calls[0].arguments)};
}

Outcome flaw_of_calls(const std::vector<Tool>& tools, const Reply& reply) {
  const ToolCase offer{.tools = tools};
  Fault fault = check_arguments_parse(reply);
  if (!fault && reply.calls.empty()) fault = check_markup(offer, reply, {.reasoning_in_content = true});
  try {
    if (!fault) fault = check_schemas(offer, reply);
  } catch (const std::exception&) {
    return Outcome::pass;  // a schema that we cannot read says nothing against the call
  }
  return fault ? fault->outcome : Outcome::pass;
}

Problem judge_follow_up(const ToolCase& tool_case, const Reply& reply, const Strictness& strictness) {
  Fault fault = check_delivery(reply);
  if (!fault) fault = check_schemas(tool_case, reply);
  if (!fault) fault = check_markup(tool_case, reply, strictness);
  if (!fault) fault = check_text(tool_case, reply, strictness);
  if (!fault) fault = check_envelope(tool_case, reply);
  if (fault) fault->place += ", in the second turn";
  return fault.value_or(Problem());
}

}  // namespace bracket
