#include "llama/requests/request_fields.hpp"

#include "base/json.hpp"
#include "base/masking.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

// The server takes the first that is there.
constexpr std::array k_limit_keys = {"max_output_tokens", "n_predict", "max_completion_tokens", "max_tokens"};

// Text is a string, or a list of parts or messages. False when there is none in it.
bool put_ahead_of(Json& text, const std::string& words) {
  if (text.is_string()) {
    text = words + text.get<std::string>();
    return true;
  }
  if (text.is_array())
    return std::ranges::any_of(text, [&](Json& part) { return put_ahead_of(part, words); });
  return std::ranges::any_of(std::array{"content", "text"}, [&](const char* key) {
    return text.contains(key) && put_ahead_of(text[key], words);
  });
}

// In a conversation or a schema, `key` and `token` may be any tool's arguments, and the shape must stay.
void move_keys_out(Json& part, bool is_content, Strings& keys) {
  for (auto it = part.begin(); part.is_structured() && it != part.end();) {
    const std::string name =
        part.is_object() ? replace_all(replace_all(lower(it.key()), "_", ""), "-", "") : "";
    const bool is_surely_key = name.ends_with("apikey") || name.starts_with("authorization");
    const bool is_key = is_surely_key || name.ends_with("secret") ||
                        is_one_of(name, {"key", "token", "accesstoken", "authtoken", "password", "cookie",
                                         "headers", "extraheaders"});
    if (it->is_string() && (is_content ? is_surely_key : is_key)) {
      keys.push_back(it->get<std::string>());
      *it = k_mask;
    }
    if (is_key && !is_content) {
      it = part.erase(it);
      continue;
    }
    move_keys_out(*it++,
                  is_content || is_one_of(name, {"messages", "input", "system", "parameters", "inputschema",
                                                 "schema", "jsonschema", "logitbias"}),
                  keys);
  }
}

}  // namespace

Strings take_keys(Json& request) {
  Strings keys;
  move_keys_out(request, false, keys);
  return keys;
}

std::optional<int> reply_limit(const Json& request) {
  for (const char* key : k_limit_keys) {
    if (!member(request, key).is_null()) return count_at(request, key);
  }
  return std::nullopt;
}

bool has_one_reply(const Json& request) {
  return count_at(request, "n").value_or(1) == 1 && count_at(request, "n_cmpl").value_or(1) == 1 &&
         !member(request, "prompt").is_array();
}

Strings stop_strings(const Json& request) {
  Strings stops;
  for (const char* key : {"stop", "stop_sequences"}) {
    for (const Json& stop : member(request, key)) {
      if (stop.is_string() && !stop.get<std::string>().empty()) stops.push_back(stop.get<std::string>());
    }
  }
  return stops;
}

std::string reply_schema(const Json& request) {
  const Json& format = member(request, "response_format");
  for (const Json* schema :
       {&member(member(format, "json_schema"), "schema"), &member(format, "schema"),
        &member(request, "json_schema"), &member(member(member(request, "text"), "format"), "schema")}) {
    if (schema->is_object()) return to_text(*schema);
  }
  return string_at(format, "type") == "json_object" ? "{}" : "";
}

std::vector<Tool> offered_tools(const Json& request) {
  std::vector<Tool> tools;
  for (const Json& tool : member(request, "tools")) {
    const Json& function = member(tool, "function").is_object() ? member(tool, "function") : tool;
    const Json& schema = member(function, function.contains("input_schema") ? "input_schema" : "parameters");
    tools.push_back({string_at(function, "name"), schema.is_object() ? to_text(schema) : "{}"});
  }
  return tools;
}

std::string completion_route(std::string_view target) {
  std::string_view path = target.substr(0, target.find_first_of("?#"));
  if (path.ends_with('/')) path.remove_suffix(1);
  // Proxies put a prefix of their own in front.
  for (const char* route : {"/chat/completions", "/responses"}) {
    if (path.ends_with(route)) return fmt::format("/v1{}", route);
  }
  for (const char* route :
       {"/v1/messages", "/v1/completions", "/completions", "/completion", "/infill", "/api/chat"}) {
    if (path.ends_with(route)) return route;
  }
  return "";
}

// A quote inside a string is escaped, so no text can look like one of these types.
Strings media_in(std::string_view body) {
  Strings kinds;
  for (const auto& [type, kind] : {std::pair{"image_url", "images"},
                                   {"input_image", "images"},
                                   {"image", "images"},
                                   {"input_audio", "audio"},
                                   {"input_video", "video"}}) {
    if (contains(body, fmt::format(R"("type":"{}")", type))) add_once(kinds, std::string(kind));
  }
  return kinds;
}

int rough_prompt_tokens(std::string_view body) {
  // No text has so long a word, and Base64 is one.
  constexpr std::size_t k_longest_word = 8192;
  std::size_t bytes = 0;
  for (std::size_t from = 0; from < body.size();) {
    const std::size_t end = std::min(body.find_first_of(" \",", from), body.size()) + 1;
    const std::string_view word = body.substr(from, end - from);
    const bool is_ascii = std::ranges::all_of(word, [](unsigned char it) { return it < 0x80; });
    bytes += is_ascii ? std::min(word.size(), k_longest_word) : word.size();
    from = end;
  }
  return static_cast<int>(bytes / 2);
}

bool has_prompt(const Json& request) {
  return std::ranges::any_of(std::array{"messages", "input", "prompt", "input_prefix"},
                             [&](const char* key) { return !member(request, key).is_null(); });
}

void set_reply_limit(Json& request, std::string_view route, int tokens) {
  for (const char* key : k_limit_keys) {
    if (request.contains(key)) request[key] = tokens;
  }
  const bool is_native = is_one_of(route, {"/completion", "/completions", "/infill"});
  if (!reply_limit(request))
    request[route == "/v1/responses" ? "max_output_tokens" : is_native ? "n_predict" : "max_tokens"] = tokens;
}

void put_ahead(Json& request, const std::string& words) {
  for (const char* key :
       {"system", "instructions", "messages", "input", "input_extra", "input_prefix", "prompt"}) {
    if (request.contains(key) && put_ahead_of(request[key], words)) return;
  }
}

}  // namespace bracket
