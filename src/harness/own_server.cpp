#include "harness/own_server.hpp"

#include "base/json.hpp"
#include "harness/exchange.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

// With tools that it need not call, a grammar begins only once the model has begun a call.
bool forces_grammar(const Json& request) {
  const Json& choice = member(request, "tool_choice");
  const std::string kind = choice.is_string() ? choice.get<std::string>() : string_at(choice, "type");
  return !string_at(request, "grammar").empty() || !reply_schema(request).empty() ||
         !is_one_of(kind, {"", "auto", "none"});
}

}  // namespace

std::optional<std::string> obstacle_to(Arm& arm, const std::string& body) {
  constexpr std::size_t k_longest_rehearsal = 600;
  const Json request = arm.side->url ? parse_json(body).value_or(Json()) : Json();
  if (!forces_grammar(request)) return std::nullopt;
  std::string text;
  for (const char* key : {"grammar", "prompt", "messages"})
    text += request.contains(key) ? to_text(request[key]) : "";
  text = reply_schema(request) + text;
  text.resize(utf8_floor(text, k_longest_rehearsal));
  // Between two requests for the same text, it could push the first one out of the cache.
  if (!arm.gives_nan && std::exchange(arm.rehearsed, text) != text) {
    const Fetched answer = Client{arm, Phase::sizing, Excused::everything}.post(
        "/completion",
        {{"prompt", text}, {"n_predict", 1}, {"n_probs", 1}, {"temperature", 0}, {"cache_prompt", false}},
        prefill_limit_s(arm, static_cast<int>(text.size())));
    const Json reply = parse_json(answer.body).value_or(Json());
    for (const Json& token : member(reply, "completion_probabilities"))
      arm.gives_nan |= token.contains("logprob") && !number_at(token, "logprob");
  }
  if (!arm.gives_nan) return std::nullopt;
  return "its logits are NaN, so this request was not sent: its grammar would crash your server";
}

void avoid_wholly_cached_prompt(Json& request, const std::string& path, bool keeps_limit, bool needs_cache) {
  if (completion_route(path).empty() || !has_prompt(request)) return;
  if (!needs_cache && !request.contains("cache_prompt")) request["cache_prompt"] = false;
  if (const int limit = reply_limit(request).value_or(-1); limit != 0 && limit != 1) return;
  keeps_limit ? put_ahead(request, "Once. ") : set_reply_limit(request, path, 2);
}

}  // namespace bracket
