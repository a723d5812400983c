#include "harness/scripted/notation.hpp"

#include "base/json.hpp"
#include "base/lists.hpp"

namespace bracket {
namespace {

std::string as_python(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value == true ? "True" : "False";
  if (!value.is_structured()) return to_text(value);
  Strings parts;
  for (const auto& item : value.items())
    parts.push_back((value.is_object() ? to_text(item.key()) + ": " : "") + as_python(item.value()));
  return value.is_object() ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

std::string python_call(const ToolCall& call) {
  const Json arguments = Json::parse(call.arguments);
  Strings parts;
  for (const auto& item : arguments.items()) parts.push_back(item.key() + "=" + as_python(item.value()));
  return fmt::format("{}({})", call.name, join(parts, ", "));
}

std::string json_call(const ToolCall& call) {
  return fmt::format(R"({{"name": {}, "arguments": {}}})", to_text(call.name), call.arguments);
}

}  // namespace

std::string written_calls(const std::vector<ToolCall>& calls, ScriptStyle style) {
  if (calls.empty()) return "";
  std::string python = "[" + join(mapped(calls, python_call), ", ") + "]";
  switch (style) {
    case ScriptStyle::marked_python:
      return "<|tool_call_start|>" + python + "<|tool_call_end|>";
    case ScriptStyle::tagged_json:
      return "<tool_call>\n" + join(mapped(calls, json_call), "\n</tool_call>\n<tool_call>\n") +
             "\n</tool_call>";
    case ScriptStyle::marked_json_list:
      return "<|tool_call|>[" + join(mapped(calls, json_call), ", ") + "]";
    default:
      return python;
  }
}

}  // namespace bracket
