#include "engine/connect.hpp"

#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "harness/exchange.hpp"

namespace bracket {
namespace {

// A running server has its own name for its model, which need not be the path that the user gave.
std::string name_on_server(const Plan& plan, const std::string& wanted, const Strings& offered) {
  if (offered.empty() || has(offered, wanted)) return wanted;
  for (const auto& name : offered) {
    if (base_name(name) == base_name(wanted)) return name;
  }
  if (offered.size() == 1 && plan.models.size() == 1) return offered[0];
  throw ApiError(fmt::format("/v1/models, which lists {}; give -m one of those{}",
                             shorten(join(offered, ", "), 300), wanted.empty() ? "" : ", not " + wanted),
                 Transport::complete, 200);
}

Strings offered_models(Arm& arm) {
  try {
    return Client{arm, Phase::connect, Excused::everything}.models();
  } catch (const ApiError&) {
    return {};  // the next call will say what is wrong, if anything is
  }
}

// Nothing for a server that is not llama-server.
std::optional<Props> props_if_any(Arm& arm) {
  try {
    Props props = Client{arm, Phase::connect}.props(quick_call_limit_s(arm));
    return props.context > 0 ? std::optional(std::move(props)) : std::nullopt;
  } catch (const ApiError& error) {
    if (error.transport != Transport::complete) throw;
    return std::nullopt;
  }
}

// For a server that is not llama-server: the most of our request fields that it takes.
void find_request_fields(Arm& arm) {
  using enum RequestFields;
  const Client client{arm, Phase::connect, Excused::everything};
  for (const RequestFields fields : {llama, ignore_eos, openai, no_stream_options}) {
    arm.server->endpoint().fields = fields;
    Reply reply;
    // A server that is too busy to look at a request has not accepted its fields.
    for (int tries = 0; tries < 3 && (tries == 0 || reply.status == 429 || reply.status >= 500); ++tries)
      reply = client.chat({.messages = {{"user", "Hello"}}, .ignore_eos = true},
                          Timeouts{arm.limits.load_s, arm.limits.silence_s});
    if (reply.status != 400 && reply.status != 422) return;
  }
  arm.server->endpoint().fields = openai;  // no field was the cause, and preflight will quote what is
}

Json small_answer(Arm& arm, const std::string& path) {
  return parse_json(Client{arm, Phase::connect, Excused::everything}.fetch(path, "", 10).body)
      .value_or(Json());
}

bool is_llama_swap(Arm& arm) {
  return !contains(arm.endpoint().url.base_path, "/upstream/") &&
         small_answer(arm, "/running").contains("running");
}

void choose_model(Arm& arm, const Plan& plan, const CheckPlan& checks) {
  std::string& model = arm.server->endpoint().model;
  const Strings offered = offered_models(arm);
  // llama-swap lists neither its aliases nor its unlisted models.
  const bool may_be_unlisted =
      !model.empty() &&
      !has(mapped(offered, [](const auto& it) { return base_name(it); }), base_name(model)) &&
      !model.ends_with(".gguf");
  if (!may_be_unlisted || !is_llama_swap(arm)) model = name_on_server(plan, model, offered);
  if (!checks.takes_any_server()) find_route_to_model(arm);
}

}  // namespace

bool find_route_to_model(Arm& arm) {
  Endpoint& endpoint = arm.server->endpoint();
  if (!endpoint.model.empty() && is_llama_swap(arm))
    endpoint.url.base_path += "/upstream/" + replace_all(url_encoded(endpoint.model), "%2F", "/");
  if (contains(endpoint.url.base_path, "/upstream/")) return true;
  const Json props = small_answer(arm, "/props");
  return string_at(props, "role") == "router" || member(props, "is_sleeping") == true;
}

void connect(Arm& arm, const Plan& plan, const CheckPlan& checks) {
  const bool takes_any_server = checks.takes_any_server() && !arm.server->is_launched();
  const auto failure = arm.server->wait_until_ready(plan.limits.load_s, !takes_any_server);
  // An older llama-swap has no /health of its own.
  if (failure && (arm.server->is_launched() || arm.server->health_status() != 404 || !is_llama_swap(arm)))
    return arm.fail(interrupted() ? Ending::interrupted : Ending::failed_to_start, failure->detail,
                    failure->cause);
  try {
    if (!arm.server->is_launched() && !checks.routes) choose_model(arm, plan, checks);
    const auto props =
        takes_any_server ? props_if_any(arm) : Client{arm, Phase::connect}.props(quick_call_limit_s(arm));
    arm.props = props.value_or(Props());
    if (!props) find_request_fields(arm);
  } catch (const ApiError& error) {
    // A wrong address or key is not the build's failure to serve.
    arm.fail(arm.server->is_launched() ? Ending::failed_request : Ending::failed_to_start,
             fmt::format("failed at {}{}", error.what(),
                         contains(error.what(), "is not loaded")
                             ? "; the router does not load models by itself, so load it first"
                             : ""));
  }
}

std::string ask_model_name(const Plan& plan) {
  for (const auto& side : plan.sides) {
    if (!side.url) continue;
    Arm arm = make_arm(plan, side, "");
    const auto offered = offered_models(arm);
    if (offered.size() == 1 && !fs::path(offered[0]).filename().empty())
      return shorten(base_name(offered[0]), 200);
  }
  return "model";
}

}  // namespace bracket
