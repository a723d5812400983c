#pragma once

#include "harness/assessment.hpp"
#include "harness/scripted/player.hpp"
#include "harness/wire/reply.hpp"
#include "harness/wire/shape.hpp"

namespace bracket {

constexpr const char* k_api = "api";

// "chat" for the case chat-usage.
inline std::string api_of(const std::string& name) {
  return name.substr(0, name.find('-'));
}

// What the scripted model says for a request that has a speech.
ToolCase script_of(const ApiRequest& request, const Inputs& inputs);

// The values of a try.
struct ApiReply {
  ReplyShape shape;
  int tokens = 0;
  bool ran_to_limit = false;
  bool is_users = false;          // the request is not a shipped one
  bool is_unconstrained = false;  // the reply shows nothing of the request's grammar or schema
  std::string rests_on;           // the case that shows whether its means, such as a grammar, works
};

// Sends the request as the attempt's variant, and judges the reply by what the request itself promises.
class ApiProbe {
 public:
  explicit ApiProbe(ApiRequest request) : m_request(std::move(request)) {}
  Facts operator()(Attempt& attempt);

 private:
  ApiRequest m_request;
  Cue m_cue;
  WireReply m_unstreamed;
};

Rulings compare_api(const Comparison& comparison);
void assess_api(const Assessment& assessment);

}  // namespace bracket
