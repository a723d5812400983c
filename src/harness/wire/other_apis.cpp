#include "harness/wire/other_apis.hpp"

#include "harness/evidence.hpp"

namespace bracket {
namespace {

Json taken(Json& object, const char* key) {
  Json value = member(object, key);
  object.erase(key);
  return value;
}

void rename_key(Json& object, const char* from, const char* to) {
  if (Json value = taken(object, from); !value.is_null()) object[to] = std::move(value);
}

// Anthropic's API calls its text "text", and the Responses API something else.
Json picture_in(const Json& part, std::string_view text_type) {
  const std::string url = part.at("image_url").at("url");
  if (text_type != "text") return {{"type", "input_image"}, {"image_url", url}};
  const auto type_start = url.find(':') + 1;
  return {{"type", "image"},
          {"source",
           {{"type", "base64"},
            {"media_type", url.substr(type_start, url.find(';') - type_start)},
            {"data", url.substr(url.find(',') + 1)}}}};
}

// A message's content as a list of parts of this type.
Json parts_of(const Json& content, const char* type) {
  Json parts = Json::array();
  if (content.is_string() && !content.get<std::string>().empty())
    parts.push_back({{"type", type}, {"text", content}});
  for (const Json& part : content.is_array() ? content : Json::array())
    parts.push_back(part.contains("image_url") ? picture_in(part, type)
                                               : Json{{"type", type}, {"text", part.at("text")}});
  return parts;
}

Json arguments_of(const Json& call) {
  const Json& arguments = call.at("function").at("arguments");
  return arguments.is_string() ? parse_json(arguments.get<std::string>()).value_or(Json::object())
                               : arguments;
}

Json anthropic_blocks(const Json& message) {
  const Json& content = member(message, "content");
  if (message.at("role") == "tool")
    return Json::array({{{"type", "tool_result"},
                         {"tool_use_id", member(message, "tool_call_id")},
                         {"content", content.is_null() ? Json("") : content}}});
  Json blocks = parts_of(content, "text");
  if (const std::string thought = string_at(message, "reasoning_content"); !thought.empty())
    blocks.insert(blocks.begin(), Json{{"type", "thinking"}, {"thinking", thought}, {"signature", ""}});
  for (const Json& call : member(message, "tool_calls"))
    blocks.push_back({{"type", "tool_use"},
                      {"id", member(call, "id")},
                      {"name", call.at("function").at("name")},
                      {"input", arguments_of(call)}});
  return blocks;
}

Json anthropic_body(Json body) {
  Json messages = Json::array();
  bool follows_result = false;
  for (const Json& message : taken(body, "messages")) {
    const std::string role = message.at("role");
    const Json& content = member(message, "content");
    const Json blocks = anthropic_blocks(message);
    if (is_one_of(role, {"system", "developer"})) {
      Json system = parts_of(member(body, "system"), "text");
      system.insert(system.end(), blocks.begin(), blocks.end());
      body["system"] = content.is_string() && !body.contains("system") ? content : system;
    } else if (follows_result && role != "assistant") {
      messages.back()["content"].insert(messages.back()["content"].end(), blocks.begin(), blocks.end());
    } else {
      const bool is_only_text = role != "tool" && content.is_string() && message.size() == 2;
      messages.push_back(chat_message(role == "tool" ? "user" : role, is_only_text ? content : blocks));
    }
    follows_result = role == "tool";
  }
  body["messages"] = std::move(messages);
  for (Json tool : taken(body, "tools")) {
    rename_key(tool["function"], "parameters", "input_schema");
    body["tools"].push_back(tool["function"]);
  }
  if (const Json choice = taken(body, "tool_choice"); choice.is_string())
    body["tool_choice"] = {{"type", choice == "required" ? Json("any") : choice}};
  rename_key(body, "stop", "stop_sequences");
  return body;
}

void add_response_items(Json& items, const Json& message) {
  const std::string role = message.at("role");
  const Json& content = member(message, "content");
  if (role == "tool")
    return items.push_back({{"type", "function_call_output"},
                            {"call_id", member(message, "tool_call_id")},
                            {"output", content.is_string() ? content : parts_of(content, "input_text")}});
  if (role != "assistant")
    return items.push_back(
        chat_message(role, content.is_string() ? content : parts_of(content, "input_text")));
  if (const std::string thought = string_at(message, "reasoning_content"); !thought.empty())
    items.push_back({{"type", "reasoning"},
                     {"summary", Json::array()},
                     {"content", parts_of(thought, "reasoning_text")}});
  if (const Json parts = parts_of(content, "output_text"); !parts.empty())
    items.push_back({{"type", "message"}, {"role", role}, {"content", parts}});
  for (const Json& call : member(message, "tool_calls"))
    items.push_back({{"type", "function_call"},
                     {"call_id", member(call, "id")},
                     {"name", call.at("function").at("name")},
                     {"arguments", to_text(arguments_of(call))}});
}

Json responses_body(Json body) {
  Json items = Json::array();
  for (const Json& message : taken(body, "messages")) {
    const bool instructs = items.empty() && !body.contains("instructions") &&
                           message.at("role") == "system" && message.at("content").is_string();
    if (instructs)
      body["instructions"] = message.at("content");
    else
      add_response_items(items, message);
  }
  body["input"] = std::move(items);
  for (Json tool : taken(body, "tools")) {
    tool["function"]["type"] = "function";
    body["tools"].push_back(tool["function"]);
  }
  rename_key(body, "max_tokens", "max_output_tokens");
  return body;
}

}  // namespace

Request in_api(Api api, Json chat) {
  if (api != Api::completion) chat["model"] = "any";
  if (api == Api::chat) return {k_chat_path, std::move(chat)};
  if (api == Api::messages) return {"/v1/messages", anthropic_body(std::move(chat))};
  if (api == Api::responses) return {"/v1/responses", responses_body(std::move(chat))};
  Json prompt = taken(chat, "messages").back().at("content");
  if (!chat.contains("prompt")) chat["prompt"] = std::move(prompt);
  if (api == Api::completions) return {"/v1/completions", std::move(chat)};
  rename_key(chat, "max_tokens", "n_predict");
  return {"/completion", std::move(chat)};
}

Json chat_message(const std::string& role, Json content) {
  return {{"role", role}, {"content", std::move(content)}};
}

}  // namespace bracket
