#include "sim_calls.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "llama/requests/scenario.hpp"

using namespace bracket;

namespace {

const ToolCase& case_of(const Json& request) {
  static const auto k_cases = load_scenarios({}, {{"tools", true}, {"parser"}}).cases;
  const auto found = std::ranges::find_if(k_cases, [&](const ToolCase& it) {
    return it.prompt == string_at(request.at("messages").at(0), "content") &&
           it.tool_choice == (request.contains("tool_choice") ? to_text(request["tool_choice"]) : "");
  });
  return found == k_cases.end() ? k_cases.front() : *found;
}

Json message_json(const Message& reply) {
  Json message = {{"role", "assistant"}, {"content", reply.content}, {"reasoning_content", reply.reasoning}};
  for (std::size_t i = 0; i < reply.calls.size(); ++i) {
    const ToolCall& call = reply.calls[i];
    message["tool_calls"].push_back({{"index", i},
                                     {"id", "sim-" + call.id},
                                     {"type", "function"},
                                     {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  }
  return message;
}

}  // namespace

std::string answer_tool_request(const Json& request, const CallFault& fault, bool thinks, bool runs_out) {
  const ToolCase& tool_case = case_of(request);
  Message reply = tool_case.expected;
  const Json& last = request.at("messages").back();
  if (last.at("role") == "tool")
    reply = {.content = last.at("tool_call_id") == "sim-call00001" ? "It is five past two." : ""};

  // By the seed and the rate, so that a run repeats and yet two sides slip at different times.
  const bool strikes = (fault.where.empty() || fault.where == tool_case.name) &&
                       Random(request.value("seed", 0U), std::to_string(fault.rate)).uniform() < fault.rate;
  const bool may_think = member(member(request, "chat_template_kwargs"), "enable_thinking") != false;
  std::string finish = reply.calls.empty() ? "stop" : "tool_calls";
  if (strikes && fault.kind == "crash") std::abort();
  if (strikes && fault.kind == "refuse")
    return R"({"error": {"message": "tools param requires --jinja flag"}})";
  if (strikes && fault.kind == "slip") reply = {.content = reply.calls.empty() ? "" : "I would rather not."};
  if (strikes && fault.kind == "unparsed" && !reply.calls.empty())
    reply = {.content = "<tool_call>" + reply.calls[0].arguments};
  if (strikes && fault.kind == "unparsed" && reply.calls.empty()) finish = "stop";
  if (strikes && fault.kind == "retype" && !reply.calls.empty())
    reply.calls[0].arguments = replace_all(reply.calls[0].arguments, "\"true\"", "true");
  if (thinks) reply.reasoning = "Hm.";
  if (runs_out || (strikes && fault.kind == "thinks" && may_think)) {
    reply = {.reasoning = "Hm."};
    finish = "length";
  }
  const bool streams = request.at("stream");
  const std::string body = to_text(
      {{"choices",
        Json::array({{{"finish_reason", finish}, {streams ? "delta" : "message", message_json(reply)}}})}});
  return streams ? "data: " + body + "\n\ndata: [DONE]\n\n" : body;
}
