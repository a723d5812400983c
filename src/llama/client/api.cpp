#include "llama/client/api.hpp"

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/random.hpp"
#include "llama/client/http.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_base_limit = 8U << 20U;

std::string call(const Endpoint& endpoint, const std::string& path, std::string body, double limit_s) {
  const std::size_t limit = k_base_limit + 16 * body.size();
  Fetched fetched = fetch_in_run(endpoint, {path, std::move(body), {limit_s, limit_s}}, limit);
  if (fetched.ok()) return std::move(fetched.body);
  const HttpResult& result = fetched.result;
  std::string cause = failure_text(fetched);
  if (result.status == 401 || result.status == 403)
    cause += "; give its key with --api-key or --api-key-file";
  if (result.status == 404) cause += "; it must be llama-server itself, or a proxy that passes every path on";
  throw ApiError(fmt::format("{}: {}", path, cause), result.transport, result.status);
}

[[noreturn]] void unexpected(std::string_view path, std::string_view body) {
  throw ApiError(fmt::format("{} did not answer as llama-server does: {}", path, shorten(body, 100)),
                 Transport::complete, 200);
}

// Servers print floats as 0.800000011920929.
std::string setting_text(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.5g}", value.get<double>());
  if (value.is_array() && std::ranges::all_of(value, [](const Json& it) { return it.is_string(); }))
    return shorten(join(value.get<Strings>(), ";"), 120);
  return shorten(value.is_string() ? value.get<std::string>() : to_text(value), 120);
}

bool bears_on_comparison(std::string_view key) {
  // The others say nothing of the set-up, or are not true: /props denies drafting while it goes on.
  return key.starts_with("dry_") || key.starts_with("xtc_") || key.ends_with("_penalty") ||
         is_one_of(key, {"temperature", "dynatemp_range", "top_k", "top_p", "min_p", "typical_p",
                         "top_n_sigma", "repeat_last_n", "mirostat", "samplers", "n_predict", "ignore_eos"});
}

// Collects {"tokens": [...]} without building a tree, which would take four times the memory.
class TokenCollector : public Json::json_sax_t {
 public:
  std::vector<int> tokens;
  bool found = false;

  bool key(string_t& name) override {
    m_inside = name == "tokens";
    found |= m_inside;
    return true;
  }
  bool number_unsigned(number_unsigned_t value) override {
    if (m_inside) tokens.push_back(static_cast<int>(value));
    return true;
  }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return true; }
  bool end_object() override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool m_inside = false;
};

}  // namespace

Reply chat(const Endpoint& endpoint, const ChatRequest& request, const Timeouts& timeouts) {
  ReplyReader reader(request.stream, request.max_tokens);
  std::string raw;
  Reply reply =
      reader.finish(send_http(endpoint, {"/v1/chat/completions", request_body(endpoint, request), timeouts},
                              [&](int status, std::string_view piece, double at_s) {
                                if (request.keeps_raw_reply) raw += piece;
                                return reader.feed(status, piece, at_s);
                              }));
  reply.raw = std::move(raw);
  return reply;
}

Props parse_props(std::string_view body) {
  const auto json = parse_json(body);
  if (!json || !json->is_object()) unexpected("/props", body);
  const Json& defaults = member(*json, "default_generation_settings");
  Props props{.context = count_at(defaults, "n_ctx").value_or(0),
              .is_router = string_at(*json, "role") == "router",
              .model_path = shorten(string_at(*json, "model_path"), 1000),
              .eos_token = string_at(*json, "eos_token"),
              .version = shorten(string_at(*json, "build_info"), 60)};
  // The fork keeps the samplers one level higher than mainline does.
  const Json& samplers = member(defaults, "params").is_object() ? member(defaults, "params") : defaults;
  for (const auto& item : samplers.items()) {
    if (samplers.is_object() && bears_on_comparison(item.key()) && props.settings.size() < 200) {
      props.settings[shorten(item.key(), 60)] = setting_text(item.value());
    }
  }
  // Some builds print the context's size for -1, which means the same.
  if (const auto last_n = props.settings.find("dry_penalty_last_n");
      last_n != props.settings.end() && last_n->second == std::to_string(props.context))
    last_n->second = "-1";
  if (props.context > 0) props.settings["context"] = std::to_string(props.context);
  if (const std::string text(trim(string_at(*json, "chat_template"))); !text.empty())
    props.settings["chat template"] =
        text.size() < 30 ? text
                         : fmt::format("{:04x} ({} bytes)", Random(0, text).next() >> 48U, text.size());
  const std::string templates =
      string_at(*json, "chat_template") + string_at(*json, "chat_template_tool_use");
  props.template_lacks_tools = !templates.empty() && !contains(templates, "tool");
  if (const Json& modalities = member(*json, "modalities"); modalities.is_object()) {
    props.media.emplace();
    for (const auto& [key, name] : {std::pair{"vision", "images"}, {"audio", "audio"}, {"video", "video"}}) {
      if (member(modalities, key) == true) props.media->emplace_back(name);
    }
  }
  props.slots = count_at(*json, "total_slots");
  if (props.slots) props.settings["slots"] = std::to_string(*props.slots);
  return props;
}

Props get_props(const Endpoint& endpoint, double limit_s) {
  Props props = parse_props(call(endpoint, "/props", "", limit_s));
  if (!props.is_router || endpoint.model.empty()) return props;
  return parse_props(call(endpoint, "/props?model=" + url_encoded(endpoint.model), "", limit_s));
}

Strings list_models(const Endpoint& endpoint, double limit_s) {
  const Json json = parse_json(call(endpoint, "/v1/models", "", limit_s)).value_or(Json());
  Strings models;
  for (const auto& entry : member(json, "data")) {
    const bool is_alias =
        entry.contains("status") && has(member(entry, "aliases"), Json(endpoint.model));  // a router's
    models.push_back(is_alias ? endpoint.model : string_at(entry, "id"));
  }
  return models;
}

std::string apply_template(const Endpoint& endpoint, const ChatRequest& request, double limit_s) {
  const std::string body = call(endpoint, "/apply-template", request_body(endpoint, request), limit_s);
  auto json = parse_json(body);
  if (!json || !member(*json, "prompt").is_string()) unexpected("/apply-template", body);
  return std::move((*json)["prompt"].get_ref<std::string&>());
}

std::vector<int> tokenize(const Endpoint& endpoint, std::string text, bool as_prompt, double limit_s) {
  Json request = {{"add_special", as_prompt}, {"parse_special", true}};
  if (!endpoint.model.empty()) request["model"] = endpoint.model;
  request["content"] = std::move(text);
  std::string request_text = to_text(request);
  request = nullptr;
  const std::string body = call(endpoint, "/tokenize", std::move(request_text), limit_s);
  TokenCollector collector;
  if (!Json::sax_parse(body, &collector) || !collector.found) unexpected("/tokenize", body);
  return std::move(collector.tokens);
}

}  // namespace bracket
