#include "checks/api/api.hpp"

#include "base/json.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

Json body_of(const ApiRequest& request) {
  return parse_json(request.body).value_or(Json());
}

std::string plain_case_like(const ApiRequest& request) {
  if (request.say) return says_json(request) ? k_said_schema_case : "chat-said-plain";
  if (request.expect.reasons == false && contains(request.body, "enable_thinking"))
    return k_thinking_switch_case;
  if (request.is_scripted || !has_our_grammar(request)) return "";
  return is_chat_route(request.path)        ? "chat-grammar"
         : request.path.starts_with("/v1/") ? "completions-grammar"
                                            : "native-plain";
}

}  // namespace

bool is_chat_route(const std::string& path) {
  return is_one_of(completion_route(path),
                   {"/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"});
}

bool has_our_grammar(const ApiRequest& request) {
  return !request.is_users && !request.expect.refused && !string_at(body_of(request), "grammar").empty();
}

bool says_json(const ApiRequest& request) {
  return request.say && !reply_schema(body_of(request)).empty();
}

std::string means_of(const ApiRequest& request) {
  std::string plain = plain_case_like(request);
  return plain == request.name ? "" : plain;
}

}  // namespace bracket
