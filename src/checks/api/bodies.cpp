#include "checks/api/api.hpp"

#include "base/json.hpp"
#include "harness/end_tokens.hpp"
#include "harness/own_server.hpp"
#include "harness/reply_format.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

// So many tokens of the context stay free behind a prompt that fills it.
constexpr int k_last_room = 8;

void reword(Json& body, const std::string& word) {
  Json* text = body.contains("prompt") ? &body["prompt"] : body.contains("input") ? &body["input"] : nullptr;
  if (body.contains("messages")) {
    for (Json& message : body["messages"])
      text = string_at(message, "role") == "user" ? &message["content"] : text;
  }
  if (text != nullptr && text->is_string() && !text->get<std::string>().empty())
    *text = fmt::format("{}. {}", word, text->get<std::string>());
}

// The token for the byte 0xE2, which begins a character and cannot end one.
std::optional<int> lead_byte(Arm& arm) {
  // No vocabulary has a token for U+2FFF, which is unassigned, so it falls back to bytes.
  const Fetched pieces = Client{arm, Phase::sizing, Excused::everything}.post(
      "/tokenize", {{"content", "\u2FFF"}, {"with_pieces", true}}, arm.limits.silence_s + 10);
  const Json json = parse_json(pieces.body).value_or(Json());
  for (const auto& token : member(json, "tokens")) {
    if (const Json& bytes = member(token, "piece"); bytes.is_array() && !bytes.empty() && bytes[0] == 0xE2)
      return count_at(token, "id");
  }
  return std::nullopt;
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string fill_tokens(std::string& body, Arm& arm) {
  if (contains(body, k_lead_byte_slot)) {
    if (arm.side->url) return "half a character aborts ik_llama.cpp, so it is not asked of your own server";
    const auto token = lead_byte(arm);
    if (!token) return "the model has no token for half a character";
    body = replace_all(body, k_lead_byte_slot, std::to_string(*token));
  }
  if (contains(body, k_end_token_slot)) {
    const auto tokens = find_end_tokens(arm);
    if (tokens.empty()) return "the model's end token is not known";
    // As a key it stays in its quotes.
    body = replace_all(body, fmt::format("\"{}\":", k_end_token_slot), fmt::format("\"{}\":", tokens[0]));
    body = replace_all(body, fmt::format("\"{}\"", k_end_token_slot), std::to_string(tokens[0]));
  }
  return "";
}

std::string fill_context(std::string& body, int context) {
  if (!contains(body, k_too_long_slot) && !contains(body, k_full_context_slot)) return "";
  if (context == 0) return "the server does not say how long its context is";
  // A letter and a digit are never one token.
  body = replace_all(body, k_too_long_slot, repeated("q 7 ", context / 2 + 100));
  body = replace_all(body, k_full_context_slot, "[" + repeated("300,", context - k_last_room - 1) + "300]");
  return "";
}

bool is_spared(const Arm& arm) {
  return arm.side->url || arm.is_spared;
}

// Kept from crashing the server, such a case would test nothing.
bool is_about_wholly_cached_prompt(const ApiRequest& request) {
  return !request.is_users && has(mapped(request.after, &ApiRequest::body), request.body) &&
         reply_limit(parse_json(request.body).value_or(Json())) == 1;
}

// The opening is given room, unless the case counts the reply's tokens.
std::string keep_to_format(ApiRequest& request, Arm& arm) {
  if (!request.breaks_format && !(has_our_grammar(request) && is_chat_route(request.path))) return "";
  const std::string& opening = answer_opening(arm);
  if (opening.empty()) return "";
  if (request.breaks_format)
    return fmt::format("it would break the model's format, whose answers begin with {}", opening);
  Json body = Json::parse(request.body);
  body["grammar"] = behind_opening(opening, string_at(body, "grammar"));
  const ApiExpectation& expect = request.expect;
  const bool reads_text = expect.is || !(expect.contains + expect.same_with + expect.differs_with).empty();
  if (const auto limit = reply_limit(body); limit && reads_text)
    set_reply_limit(body, request.path, *limit + static_cast<int>(opening.size()));
  request.body = to_text(body);
  return "";
}

}  // namespace

std::string fill_slots(ApiRequest& request, Arm& arm, const ScriptedPrompt& scripted) {
  for (ApiRequest& earlier : request.after) {
    if (std::string problem = fill_slots(earlier, arm, scripted); !problem.empty()) return problem;
  }
  if (is_spared(arm) && is_about_wholly_cached_prompt(request))
    return "it aborts some builds, so it is not sent to your own server, or to one that has crashed";
  // Older builds wait for ever for a slot that they do not have.
  const auto slot = count_at(parse_json(request.body).value_or(Json()), "id_slot");
  if (slot > 0 && slot >= arm.props.slots) return fmt::format("the server has no slot {}", slot.value_or(0));
  if (std::string problem = keep_to_format(request, arm); !problem.empty()) return problem;
  request.body = replace_all(request.body, k_say_slot, scripted.carriers);
  try {
    const std::string problem = fill_tokens(request.body, arm);
    return problem.empty() ? fill_context(request.body, arm.props.context) : problem;
  } catch (const ApiError& error) {
    return error.what();
  }
}

std::string sent_body(const ApiRequest& request, const Arm& arm, const ScriptedPrompt& scripted,
                      Variant variant, const std::string& opening) {
  const auto own = parse_json(request.body);
  if (!own || !own->is_object()) return request.body;
  const Endpoint& endpoint = arm.endpoint();
  Json body = parse_json(endpoint.extra_body).value_or(Json::object());
  body.update(*own);
  if (!opening.empty()) reword(body, opening);
  // A request that looks for its name in the reply keeps it.
  const bool needs_its_name = own->contains("model") && contains(request.expect.values, "\"/model\"");
  if (!endpoint.model.empty() && !needs_its_name) body["model"] = endpoint.model;
  if (request.streamed_too) body["stream"] = variant == Variant::streamed;
  if (scripted.thinking) body["chat_template_kwargs"]["enable_thinking"] = *scripted.thinking;
  // What follows a veto is noise.
  if (request.expect.is_vetoed) body["max_tokens"] = scripted.tokens + 1;
  if (is_spared(arm))
    avoid_wholly_cached_prompt(body, request.path, request.expect.tokens || request.expect.most_tokens,
                               request.expect.cached.has_value());
  return to_text(body);
}

std::string sent_path(const ApiRequest& request, const Arm& arm) {
  const std::string& model = arm.endpoint().model;
  const bool is_of_a_model = is_one_of(request.path, {"/props", "/slots", "/metrics", "/lora-adapters"});
  return is_of_a_model && !model.empty() ? request.path + "?model=" + url_encoded(model) : request.path;
}

}  // namespace bracket
