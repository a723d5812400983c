
#include "checks/api/api.hpp"

namespace bracket {
namespace {

std::vector<ToolCase> api_scripts(const Inputs& inputs) {
  return mapped(filtered(inputs.scenario.requests, [](const ApiRequest& it) { return it.say.has_value(); }),
                [&](const ApiRequest& it) { return script_of(it, inputs); });
}

// A lost field is named after its API, as in chat/usage, and may show in any of that API's replies.
std::vector<CaseName> api_cases(const CheckPlan& /*plan*/, const Inputs& inputs) {
  std::vector<CaseName> cases = {{.name = "flag-", .is_prefix = true}};
  Strings apis;
  for (const ApiRequest& it : inputs.scenario.requests) {
    cases.push_back({it.name, {}, it.is_scripted});
    add_once(apis, api_of(it.name));
  }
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
          .sends_requests = true,
          .case_names = api_cases,
          .cost_s = [](const Run& /*run*/, const std::string& /*model*/,
                       const Pace& pace) { return 210 * (pace.prefill(40) + pace.decode(4, 0)); },
          .run = run_api,
          .scripts = api_scripts,
          .run_scripted = run_scripted_api,
          .assess = assess_api};
}

}  // namespace bracket
