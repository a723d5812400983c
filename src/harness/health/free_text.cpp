#include "harness/health/free_text.hpp"

#include "base/json.hpp"
#include "harness/wire/reply.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

bool leaves_words_free(const Json& request) {
  constexpr double k_highest_usual_temperature = 2;
  return string_at(request, "grammar").empty() && reply_schema(request).empty() &&
         member(request, "logit_bias").empty() && !request.contains("response_fields") &&
         !(number_at(request, "temperature") > k_highest_usual_temperature) &&
         string_at(request, "reasoning_format") != "none";
}

}  // namespace

std::optional<FreeText> read_free_text(const std::string& path, const std::string& request,
                                       const std::string& reply) {
  const Json body = completion_route(path).empty() ? Json() : parse_json(request).value_or(Json());
  if (!body.is_object() || !has_one_reply(body) || !leaves_words_free(body)) return std::nullopt;
  WireReader reader(200, WireDetail::without_shape);
  reader.feed(reply);
  WireReply wire = reader.finish();
  if (wire.is_refusal || wire.is_malformed || !wire.has_ended()) return std::nullopt;
  return FreeText{
      {.ignore_eos = member(body, "ignore_eos") == true, .tools = offered_tools(body), .body = request},
      {.content = std::move(wire.content),
       .reasoning = std::move(wire.reasoning),
       .calls = std::move(wire.calls),
       .completion_tokens = wire.tokens,
       .was_streamed = false}};
}

}  // namespace bracket
