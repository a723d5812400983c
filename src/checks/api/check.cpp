#include "checks/api/api.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(ReplyShape, status, error_type, error_text, events, fields, values, prompt_tokens, text,
               stream_faults)
BRACKET_FIELDS(ApiReply, shape, tokens, ran_to_limit, is_users, is_unconstrained, rests_on, matters_to)

namespace {

void add_api_scripts(CheckPlan& /*plan*/, Inputs& inputs) {
  for (const ApiRequest& it : inputs.scenario.requests) {
    if (it.say) inputs.scripts.push_back(script_of(it, inputs));
  }
}

std::vector<ApiRequest> requests_for(const Known& known) {
  std::vector<ApiRequest> requests = known.inputs().scenario.requests;
  if (known.arm != nullptr)
    add_flag_cases(requests, known.view->side_named(known.arm->label()), known.arm->props);
  // Repeated crashes end the check early, so the user's own requests go first.
  put_first(requests, &ApiRequest::is_users);
  // A server may go on with a prompt that is too long after we have hung up.
  put_first(requests, [](const ApiRequest& it) { return !contains(it.body, k_too_long_slot); });
  return requests;
}

// A request that needs a known reply goes to the scripted model. Most others test the server's code, and go
// to the stand-in.
Cases api_cases(const Known& known) {
  Cases cases = {{.name = "flag-", .is_prefix = true}};
  Strings apis;
  const Strings taken = mapped(known.inputs().scenario.requests, &ApiRequest::name);
  append(cases, filtered(web_cases(), [&](const Case& it) { return !has(taken, it.name); }));
  for (ApiRequest& it : requests_for(known)) {
    add_once(apis, api_of(it.name));
    Case& test =
        cases.emplace_back(Case{.name = it.name,
                                .is_scripted = it.is_scripted,
                                .suits_stand_in = !it.is_scripted && !it.is_users && !it.needs_weights,
                                .is_optional = it.is_optional,
                                .informational = it.informational});
    if (it.streamed_too) test.tries.push_back(Variant::streamed);
    if (!it.is_scripted)
      test.cost_s =
          static_cast<double>(test.tries.size()) * (known.pace.prefill(40) + known.pace.decode(4, 0));
    test.run = ApiProbe(std::move(it));
  }
  // A lost field is named after its API, as in chat/usage, and may show in any of that API's replies.
  for (const auto& api : apis)
    cases.push_back({.name = api + "/", .helpers = {api, api + "-*"}, .is_prefix = true});
  return cases;
}

}  // namespace

ToolCase script_of(const ApiRequest& request, const Inputs& inputs) {
  const Speech& speech = request.say.value();
  ToolCase script =
      speech.call ? inputs.control() : ToolCase{.expected = {"assistant", speech.content, speech.reasoning}};
  script.name = "api/" + request.name;
  return script;
}

// Sends what clients send, sees that each setting takes effect, and compares the shapes of the replies.
Check api_check() {
  return {.name = k_api,
          .runs = ByDefault::when_comparing,
          .subject = "the API",
          .sends_requests = true,
          .prepare = add_api_scripts,
          .stored = {values_of<ApiReply>()},
          .cases = api_cases,
          .cases_need = CaseModels::all,
          .compare = compare_api,
          .assess = assess_api};
}

}  // namespace bracket
