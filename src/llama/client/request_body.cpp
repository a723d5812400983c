
#include "llama/client/request_body.hpp"

#include "base/json.hpp"

namespace bracket {
namespace {

// The user's own biases may be in either of the two forms.
void ban(Json& biases, int token) {
  if (biases.is_object()) {
    biases[std::to_string(token)] = false;
    return;
  }
  if (!biases.is_array()) biases = Json::array();
  biases.push_back(Json::array({token, false}));
}

Json message_json(const Message& message) {
  Json turn = {{"role", message.role}};
  turn["content"] = message.content;
  if (!message.reasoning.empty()) turn["reasoning_content"] = message.reasoning;
  for (const auto& call : message.calls) {
    turn["tool_calls"].push_back({{"id", call.id},
                                  {"type", "function"},
                                  {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  }
  if (message.answers) turn.update({{"tool_call_id", message.answers->id}, {"name", message.answers->name}});
  return turn;
}

}  // namespace

std::string request_body(const Endpoint& endpoint, const ChatRequest& request) {
  if (!request.body.empty()) return request.body;
  Json body = parse_json(endpoint.extra_body).value_or(Json::object());
  if (!endpoint.model.empty() && !body.contains("model")) body["model"] = endpoint.model;
  body["max_tokens"] = request.max_tokens;
  body["stream"] = request.stream;
  if (request.stream && endpoint.fields != RequestFields::no_stream_options)
    body.merge_patch({{"stream_options", {{"include_usage", true}}}});
  if (request.cache_prompt && endpoint.fields == RequestFields::llama)
    body["cache_prompt"] = *request.cache_prompt;
  if (request.seed) body["seed"] = *request.seed;
  if (request.slot) body["id_slot"] = *request.slot;
  if (request.ignore_eos && endpoint.fields <= RequestFields::ignore_eos) body["ignore_eos"] = true;
  for (const int token : request.banned_tokens) ban(body["logit_bias"], token);
  if (!request.grammar.empty()) body["grammar"] = request.grammar;
  if (request.greedy) body["temperature"] = 0;
  if (request.wants_token_ids) body.update({{"logprobs", true}, {"top_logprobs", 1}});
  if (request.ends_with_history) body["add_generation_prompt"] = false;
  if (request.thinking)
    body.merge_patch({{"chat_template_kwargs", {{"enable_thinking", *request.thinking}}}});
  if (request.ends_thinking) body.update({{"thinking_budget_tokens", 0}, {"reasoning_budget_tokens", 0}});
  if (request.wants_progress) body["return_progress"] = true;
  for (const auto& tool : request.tools) body["tools"].push_back(Json::parse(tool.definition));
  if (!request.tool_choice.empty()) body["tool_choice"] = Json::parse(request.tool_choice);
  if (request.parallel_tool_calls) body["parallel_tool_calls"] = *request.parallel_tool_calls;
  for (const auto& message : request.messages) body["messages"].push_back(message_json(message));
  return to_text(body);
}

}  // namespace bracket
