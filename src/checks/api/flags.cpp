#include "checks/api/api.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

constexpr const char* k_native = "/completion";
constexpr const char* k_chat = "/v1/chat/completions";

// What reaches the server from config.ini, its variables and its command line, the strongest last.
Strings effective_flags(const Side& side) {
  const Environment env =
      server_environment(side.command, side.is_local() ? current_environment() : Environment());
  Strings flags = side.is_local() ? config_flags(env) : Strings();
  for (const auto& [name, value] : env) {
    const std::string flag = flag_of_variable(name);
    if (flag.empty()) continue;
    if (!is_switch(flag))
      append(flags, {flag, value});
    else if (is_one_of(value, {"1", "true", "on", "enabled"}))
      flags.push_back(flag);
  }
  append(flags, delivered_words(side.command));
  return flags;
}

Json hello(Json body) {
  body["messages"] = Json::array({{{"role", "user"}, {"content", "Name a colour."}}});
  return body;
}

Json greedy(int tokens) {
  return {{"prompt", "The sky is"}, {"n_predict", tokens}, {"temperature", 0}, {"cache_prompt", false}};
}

class FlagCases {
 public:
  explicit FlagCases(const Side& side) : m_side(side), m_flags(effective_flags(side)) {}

  // At a high temperature the least change to the candidates gives other text. Penalties do not show in so
  // few tokens, so the reply's own account of its settings is read too.
  void add_samplers() {
    const std::vector<std::pair<Strings, std::string>> samplers = {
        {{"--temp", "--temperature"}, "temperature"},
        {{"--seed", "-s"}, "seed"},
        {{"--top-k"}, "top_k"},
        {{"--top-p"}, "top_p"},
        {{"--min-p"}, "min_p"},
        {{"--typical", "--typical-p"}, "typical_p"},
        {{"--top-nsigma", "--top-n-sigma"}, "top_n_sigma"},
        {{"--xtc-probability"}, "xtc_probability"},
        {{"--xtc-threshold"}, "xtc_threshold"},
        {{"--repeat-penalty"}, "repeat_penalty"},
        {{"--repeat-last-n"}, "repeat_last_n"},
        {{"--presence-penalty"}, "presence_penalty"},
        {{"--frequency-penalty"}, "frequency_penalty"},
        {{"--dry-multiplier"}, "dry_multiplier"},
        {{"--dry-base"}, "dry_base"},
        {{"--dry-allowed-length"}, "dry_allowed_length"},
        {{"--dry-penalty-last-n"}, "dry_penalty_last_n"},
        {{"--dynatemp-range"}, "dynatemp_range"},
        {{"--dynatemp-exp"}, "dynatemp_exponent"},
        {{"--mirostat"}, "mirostat"},
        {{"--mirostat-ent"}, "mirostat_tau"},
        {{"--mirostat-lr"}, "mirostat_eta"},
        {{"--adaptive-target"}, "adaptive_target"},
        {{"--adaptive-decay"}, "adaptive_decay"},
        {{"--keep"}, "n_keep"}};
    for (const auto& [spellings, field] : samplers) {
      const auto number = to_number(value({spellings.front(), spellings.back()}));
      // A negative value stands for a default, or for chance.
      if (!number || *number < 0 || *number > 1e15) continue;
      const Json given =
          *number == std::floor(*number) ? Json(static_cast<long long>(*number)) : Json(*number);
      Json body = greedy(4);
      body.update({{"grammar", "root ::= ([a-z] [0-9]){20}"},
                   {"temperature", 100},
                   {"seed", 1},
                   {"top_k", 0},
                   {"top_p", 1},
                   {"min_p", 0}});
      body.erase(field);
      add(spellings[0], k_native, body,
          {.values = field.starts_with("adaptive") ? "" : to_text({{"/generation_settings/" + field, given}}),
           .same_with = to_text({{field, given}})});
    }
    if (const std::string names = value({"--samplers"}); !names.empty())
      add("--samplers", k_native, greedy(1),
          {.values = to_text({{"/generation_settings/samplers", split(names, ';')}})});
    const std::string bias = value({"-l", "--logit-bias"});
    if (const auto token = to_number(bias.substr(0, bias.find_first_of("+-"))))
      add("--logit-bias", k_native, greedy(1), {.values = R"({"/generation_settings/logit_bias": "*"})"});
  }

  void add_constraints() {
    const std::string grammar = value({"--grammar"}) + file_text({"--grammar-file"});
    const auto schema = parse_json(value({"-j", "--json-schema"}) + file_text({"-jf", "--json-schema-file"}));
    if (grammar.empty() && !schema) return;
    const std::string flag = schema ? "--json-schema" : "--grammar";
    const ApiExpectation expect{
        .same_with = to_text(schema ? Json{{"json_schema", *schema}} : Json{{"grammar", grammar}})};
    add(flag, k_native, greedy(8), expect);
    add(flag + "-chat", k_chat, hello({{"max_tokens", 8}, {"temperature", 0}, {"cache_prompt", false}}),
        expect);
  }

  void add_endings(const Props& props) {
    constexpr int k_longest_tried = 64;
    if (const auto limit = to_number(value({"-n", "--predict", "--n-predict"})); limit > 0 && limit < 1e9) {
      const int tokens = static_cast<int>(*limit);
      // A long reply would cost too much, so there the grammar ends it and the reply's account is read.
      const Json body = {
          {"prompt", "The sky is"},
          {"grammar", tokens <= k_longest_tried ? R"(root ::= "q7"{200})" : R"(root ::= "q")"}};
      add("--predict", k_native, body,
          tokens <= k_longest_tried
              ? ApiExpectation{.tokens = tokens}
              : ApiExpectation{.values = to_text({{"/generation_settings/n_predict", tokens}})});
    }
    if (const std::string stop = value({"-r", "--reverse-prompt"}); !stop.empty()) {
      Json body = greedy(static_cast<int>(stop.size()) + 12);
      body["grammar"] = "root ::= " + to_text("qz" + stop + "zq");
      add("--reverse-prompt", k_native, body, {.lacks = "zq"});
    }
    Json ending = greedy(4);
    ending["logit_bias"] = Json::array({Json::array({k_end_token_slot, 1000})});
    if (has_flag(m_flags, {"--ignore-eos"})) add("--ignore-eos", k_native, ending, {.tokens = 4});
    if (has_flag(m_flags, {"--special", "-sp"}) && !props.eos_token.empty())
      add("--special", k_native, ending, {.values = R"({"/content": "*"})"});
  }

  // The prompt must be the one that the same setting gives in a request.
  void add_template_settings() {
    const auto add_like = [&](const char* flag, const Json& fields) {
      add(flag, "/apply-template", hello(Json::object()), {.same_with = to_text(fields)});
    };
    if (const auto kwargs = parse_json(value({"--chat-template-kwargs"})); kwargs && kwargs->is_object())
      add_like("--chat-template-kwargs", {{"chat_template_kwargs", *kwargs}});
    if (const std::string mode = value({"--reasoning", "-rea"}); is_one_of(mode, {"on", "off"}))
      add_like("--reasoning", {{"chat_template_kwargs", {{"enable_thinking", mode == "on"}}}});
    if (const std::string effort = value({"--reasoning-effort"}); !is_one_of(effort, {"", "default"}))
      add_like("--reasoning-effort", {{"reasoning_effort", effort}});
    if (has_flag(m_flags, {"--no-prefill-assistant"})) {
      Json body = hello(Json::object());
      for (const char* text : {"Blue.", "Or green."})  // a server that prefills refuses two
        body["messages"].push_back({{"role", "assistant"}, {"content", text}});
      add("--no-prefill-assistant", "/apply-template", body, {.contains = "Or green."});
    }
  }

  void add_server_settings() {
    if (const std::string alias = value({"-a", "--alias"}); !alias.empty() && !contains(alias, ",")) {
      add("--alias", "/v1/models", {}, {.values = to_text({{"/data/0/id", alias}})});
      add("--alias-chat", k_chat, hello({{"max_tokens", 1}}), {.values = to_text({{"/model", alias}})});
    }
    if (!m_side.api_key.empty() &&
        (has_flag(m_flags, {"--api-key", "--api-key-file"}) || m_side.command.env.contains("LLAMA_API_KEY")))
      add("--api-key", k_chat, hello({{"max_tokens", 1}}), {.refused = true}).sends_key = false;
    if (has_flag(m_flags, {"--no-slots"})) add("--no-slots", "/slots", {}, {.refused = true});

    if (has_flag(m_flags, {"--lora", "--lora-scaled"})) add_adapters();
    if (has_flag(m_flags, {"--no-cache-prompt"})) {
      const Json body = {{"prompt", "One two three four five six seven"}, {"n_predict", 1}};
      add("--no-cache-prompt", k_native, body, {.cached = false}).after = {
          {.path = k_native, .body = to_text(body)}};
    }
  }

  std::vector<ApiRequest> requests() const { return m_requests; }

 private:
  std::string value(Spellings flag) const { return flag_value(m_flags, flag).value_or(""); }

  void add_adapters() {
    const auto scaled = [](double scale, const char* prompt) {
      Json body = greedy(8);
      body.update({{"prompt", prompt},
                   {"cache_prompt", true},
                   {"lora", Json::array({{{"id", 0}, {"scale", scale}}})}});
      return body;
    };
    const char* prompt = "One two three four five six seven, and the sky is";
    add("--lora", "/lora-adapters", {}, {.values = R"({"/0/path": "*"})"});
    // So large a scale changes the text of any adapter.
    add("--lora-scale", k_native, scaled(8, "The sea is"),
        {.differs_with = R"({"lora": [{"id": 0, "scale": 0}]})"});
    ApiRequest& request = add("--lora-cache", k_native, scaled(0, prompt), {.cached = false});
    request.after = {{.path = k_native, .body = to_text(scaled(1, prompt))},
                     {.path = k_native, .body = to_text(scaled(0, "1 2 3"))}};
    request.meaning = "a prompt that was read with one adapter's scale is reused with another";
  }

  std::string file_text(Spellings flag) const {
    constexpr std::size_t k_largest = 1U << 20U;
    const std::string file = m_side.is_local() ? value(flag) : "";
    return file.empty() ? "" : read_file(fs::path(m_side.command.folder) / file, k_largest).value_or("");
  }

  // Only a loss counts, since some builds have never honoured some flags.
  ApiRequest& add(const std::string& flag, const char* path, const Json& body, ApiExpectation expect) {
    return m_requests.emplace_back(ApiRequest{.name = "flag" + flag.substr(1),
                                              .path = path,
                                              .body = body.is_null() ? "" : to_text(body),
                                              .expect = std::move(expect),
                                              .is_optional = true,
                                              .needs_weights = true});
  }

  const Side& m_side;
  Strings m_flags;
  std::vector<ApiRequest> m_requests;
};

}  // namespace

void add_flag_cases(std::vector<ApiRequest>& requests, const Side& side, const Props& props) {
  if (side.url) return;
  FlagCases cases(side);
  cases.add_samplers();
  cases.add_constraints();
  cases.add_endings(props);
  cases.add_template_settings();
  cases.add_server_settings();
  const Strings flags = effective_flags(side);
  for (ApiRequest& it : requests) {
    const char* flag = it.name == "context-shift"     ? "--context-shift"
                       : it.name == "metrics-count"   ? "--metrics"
                       : it.name.starts_with("slot-") ? "--slot-save-path"
                       : it.name == "slots"           ? "--slots"
                       : it.name == "props"           ? "--props"
                                                      : "";
    if (!it.is_users && has_flag(flags, {flag})) it.informational = false;
  }
  for (const ApiRequest& it : cases.requests()) {
    if (!has(mapped(requests, &ApiRequest::name), it.name)) requests.push_back(it);
  }
}

}  // namespace bracket
