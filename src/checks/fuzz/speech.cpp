#include "checks/fuzz/speech.hpp"

#include "harness/scripted/derive.hpp"
#include "llama/client/request_body.hpp"

namespace bracket::fuzz {
namespace {

constexpr const char* k_content_slot = "Qcontent";
constexpr const char* k_reasoning_slot = "Qreasoning";

// How a call is written does not depend on its tool's schema.
ToolCase outline_of(const Message& speech) {
  ToolCase outline{.name = "generated",
                   .expected = {"assistant", speech.content.empty() ? "" : k_content_slot,
                                speech.reasoning.empty() ? "" : k_reasoning_slot, speech.calls}};
  const Json parameters = literal(R"({"type": "object", "properties": {"a": {"type": "string"}}})");
  for (const ToolCall& call : speech.calls) {
    if (!has(mapped(outline.tools, &Tool::name), call.name))
      outline.tools.push_back(
          {call.name, to_text(parameters), to_text(function_tool(call.name, parameters))});
  }
  return outline;
}

std::string calls_text(const std::vector<ToolCall>& calls) {
  return join(
      mapped(calls, [](const ToolCall& it) { return it.name + "(" + normal_json(it.arguments) + ")"; }),
      ", ");
}

// The end of the prompt behind the user's words, and how many tokens that has.
std::pair<std::string, int> opening_of(Visit& visit, const Json& chat) {
  Json plain = {{"messages", {chat_message("user", k_one_carrier)}}};
  if (chat.contains("chat_template_kwargs")) plain["chat_template_kwargs"] = chat.at("chat_template_kwargs");
  if (chat.contains("tools"))
    plain["tools"] = Json::array({function_tool("act", literal(R"({"type": "object", "properties": {}})"))});
  const std::string key = to_text(plain);
  if (const auto known = visit.facts.openings.find(key); known != visit.facts.openings.end())
    return known->second;
  const std::string prompt = string_at(visit.ask("/apply-template", plain), "prompt");
  const Json tokens = member(visit.ask("/tokenize", {{"content", prompt}}), "tokens");
  if (!contains(prompt, k_one_carrier) || !tokens.is_array()) return {"", -1};
  return visit.facts.openings[key] = {
             prompt.substr(prompt.rfind(k_one_carrier) + std::strlen(k_one_carrier)),
             visit.player->model().tokens_after_carriers(tokens.get<std::vector<int>>())};
}

}  // namespace

std::string normal_json(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  return json.is_discarded() ? text : json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<Script> ScriptBook::scripts_for(const std::vector<Message>& speeches, Visit& visit) {
  const Renderer render = [&](const ChatRequest& request) {
    const std::string body = request_body(visit.arm.endpoint(), request);
    std::string& prompt = m_prompts[body];
    if (prompt.empty()) prompt = string_at(visit.ask("/apply-template", literal(body)), "prompt");
    return prompt;
  };
  return mapped(speeches, [&](const Message& speech) {
    const ToolCase outline = outline_of(speech);
    std::string key = outline.expected.content + outline.expected.reasoning;
    for (const ToolCall& call : speech.calls) key += call.name + call.arguments;
    if (!m_scripts.contains(key)) m_scripts[key] = visit.player->derive(outline, render);
    return m_scripts[key];
  });
}

std::optional<Speech> speech_of(const Visit& visit, Api api, const Message& message, std::size_t place) {
  if (!is_chat(api)) return Speech{message, message.content};
  if (place >= visit.scripts.size() || !visit.scripts[place].problem.empty()) return std::nullopt;
  const Script& script = visit.scripts[place];
  Speech speech{message,
                replace_all(replace_all(script.text, k_content_slot, message.content), k_reasoning_slot,
                            message.reasoning),
                script.thinking, script.opening};
  // Some templates write no turn without reasoning.
  if (message.reasoning.empty()) speech.expected.reasoning = script.reasoning;
  return speech;
}

std::optional<Json> asking_for(Visit& visit, const Speech& speech, Cut cut, Json chat) {
  if (speech.thinking) chat["chat_template_kwargs"]["enable_thinking"] = *speech.thinking;
  const auto [opening, tokens_after] = speech.opening ? opening_of(visit, chat) : std::pair(std::string(), 0);
  const std::vector<int> tokens = visit.player->model().cut(speech.text, cut);
  const std::string carriers = carriers_for(tokens, tokens_after);
  if (carriers.empty() || opening != speech.opening.value_or("")) return std::nullopt;
  visit.speech = speech.text;
  chat["messages"] = Json::array({chat_message("user", carriers)});
  chat["temperature"] = 0;
  chat["seed"] = 1;
  chat["max_tokens"] = tokens.size() + 1;
  return chat;
}

bool expect_message(Visit& visit, Law law, const Message& expected, const Answer& answer) {
  const auto expect = [&](const char* part, std::string_view wanted, std::string_view received) {
    return visit.expect_equal(law_name(law, part), wanted, received);
  };
  // A template pads text with blanks, which is not the parser's doing.
  bool is_whole = expect("tool-call", calls_text(expected.calls), calls_text(answer.calls));
  is_whole &= expect("content", trim(expected.content), trim(answer.content));
  is_whole &= expect("reasoning", trim(expected.reasoning), trim(answer.reasoning));
  return is_whole;
}

}  // namespace bracket::fuzz
