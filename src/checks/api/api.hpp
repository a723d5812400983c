#pragma once

#include "data/tries.hpp"
#include "harness/assessment.hpp"
#include "harness/scripted/player.hpp"
#include "harness/wire/reply.hpp"
#include "harness/wire/shape.hpp"
#include "llama/client/endpoint.hpp"
#include "llama/command_line/command.hpp"
#include "llama/requests/api_request.hpp"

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
  std::string matters_to;         // as in its request
};

// Sends the request as the attempt's variant, and judges the reply by what the request itself promises.
class ApiProbe {
 public:
  explicit ApiProbe(ApiRequest request) : m_request(std::move(request)) {}
  Facts operator()(Attempt& attempt);

 private:
  ApiRequest m_request;
  ScriptedPrompt m_scripted;
  WireReply m_unstreamed;
};

Rulings compare_api(const Comparison& comparison);
void assess_api(const Assessment& assessment);

Cases web_cases();
bool is_web_case(const Try& made);
Rulings rule_web(const Comparison& comparison, const CasePair& pair);

// Fills in what only the run can know, in its body and in those that go ahead of it. Gives the reason when
// that cannot be done.
std::string fill_slots(ApiRequest& request, Arm& arm, const ScriptedPrompt& scripted);

// With the user's extra fields, and the name of the model. `opening` goes ahead of the user's last words.
std::string sent_body(const ApiRequest& request, const Arm& arm, const ScriptedPrompt& scripted,
                      Variant variant, const std::string& opening);

// With the name of the model, where a router needs it in the query.
std::string sent_path(const ApiRequest& request, const Arm& arm);

// Adds a request for each of the side's flags that shape a reply, whose answer shows the flag's effect. A
// flag that the user does not set can do them no harm, so it is not tried, or its case stays informational.
void add_flag_cases(std::vector<ApiRequest>& requests, const Side& side, const Props& props);

constexpr const char* k_thinking_switch_case = "template-thinking-switch";
constexpr const char* k_said_schema_case = "chat-said-schema";

// Whether its reply goes through the parser of the model's format.
bool is_chat_route(const std::string& path);

// One that is there to pin the reply, as against the user's or a broken one.
bool has_our_grammar(const ApiRequest& request);

// Whether the scripted model is to say JSON that the server holds to a schema.
bool says_json(const ApiRequest& request);

// The case that this one rests on; empty when there is none.
std::string means_of(const ApiRequest& request);

struct ShapeChange {
  std::string what;
  std::string part;  // the field or the event; empty for what is about this one request, such as its status
  bool is_loss = false;  // a client that relies on the old shape would break
};

// Whether the documentation of one of the APIs promises this field, event or rule, so that clients count on
// it.
bool is_promised(const std::string& part);
// Whether it only describes the server, as `system_fingerprint` does.
bool is_incidental(const std::string& part);

// Between two replies that both work, or two refusals.
std::vector<ShapeChange> compare_shapes(const ReplyShape& before, const ReplyShape& after);

Problem judge_wire(const WireReply& reply, const ApiExpectation& expect);

// `values` is that of an ApiExpectation. In a stream, the last event that has a value counts.
std::string judge_values(std::string_view body, const std::string& values);

// By what the request's own fields promise: its limit, stop strings, `ignore_eos` and schema.
Problem judge_promises(const WireReply& reply, const std::string& request_body);

// For a reply of the scripted model.
std::string judge_speech(const WireReply& reply, const Speech& speech, const std::string& arguments);

// The body of the second request that `reads`, `same_with` or `differs_with` calls for; empty without them.
std::string control_body(const std::string& body, const ApiExpectation& expect);
// `control` answers that request.
Problem judge_control(const WireReply& reply, const WireReply& control, const ApiExpectation& expect);

// Greedy text may differ by a rounding, so only known text must be the very same.
std::string judge_stream(const WireReply& streamed, const WireReply& whole, bool is_text_known);

}  // namespace bracket
