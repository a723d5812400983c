
#include "base/json.hpp"
#include "base/masking.hpp"
#include "engine/cases.hpp"
#include "harness/budget.hpp"
#include "harness/health/watch.hpp"
#include "judge/cases.hpp"
#include "judge/retries.hpp"
#include "judge/suspects.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

int next_try(const CheckContext& context, const CaseResult& suspect, Retry way) {
  const auto done =
      retries_of(context.run(), context.arms.front().label(), suspect.model, suspect.check, suspect.name);
  return static_cast<int>(std::ranges::count(done, way == Retry::with_lead_in, &Try::has_lead_in)) + 1;
}

// Runs the cases of other checks that went before the suspects, and gives those of their own check.
std::vector<CaseId> run_lead_in(const CheckList& checks, CheckContext& context,
                                const std::vector<CaseResult>& suspects, int number, ScriptPlayer* player) {
  Retrying retrying{.number = number};
  for (const auto& suspect : suspects) {
    for (const auto& it : lead_in_of(context.run(), suspect)) add_once(retrying.lead_in, it);
  }
  const std::string own = context.check;
  context.retrying = &retrying;
  for (const auto& group : grouped(retrying.lead_in, &CaseId::check)) {
    if (group[0]->check != own && context.all_up())
      run_cases_again(checks.named(group[0]->check), context, player);
  }
  context.retrying = nullptr;
  context.check = own;
  return filtered(retrying.lead_in, [&](const CaseId& it) { return it.check == own; });
}

// The request that showed a flaw, for another draw of the model's text, which may now end by itself.
std::optional<ChatRequest> flawed_request(const CheckContext& context, const CaseResult& suspect,
                                          int number) {
  if (!suspect.failure || !suspect.failure->evidence) return std::nullopt;
  constexpr std::size_t k_largest_request = 256U << 20U;
  auto body = parse_json(
      read_file(context.folder.path() / suspect.failure->evidence->request, k_largest_request).value_or(""));
  if (!body || !body->is_object()) return std::nullopt;
  const Endpoint& endpoint = context.arms.front().server->endpoint();
  const Json users = parse_json(endpoint.extra_body).value_or(Json::object());
  for (const char* ours : {"ignore_eos", "logit_bias"}) body->erase(ours);
  for (const auto& item : users.items()) {
    if (is_one_of(item.key(), {"ignore_eos", "logit_bias"}) ||
        contains(to_text(member(*body, item.key().c_str())), k_mask))
      (*body)[item.key()] = item.value();
  }
  body->erase("model");
  if (const std::string model = string_at(users, "model"); !model.empty() || !endpoint.model.empty())
    (*body)["model"] = model.empty() ? endpoint.model : model;
  if (member(*body, "temperature") == 0) body->erase("temperature");
  if (body->contains("cache_prompt")) (*body)["cache_prompt"] = false;
  (*body)["seed"] = number;
  return ChatRequest{.max_tokens = count_at(*body, "max_tokens").value_or(4096),
                     .stream = member(*body, "stream") == true,
                     .tools = std::vector<Tool>(member(*body, "tools").size()),
                     .keeps_raw_reply = true,
                     .body = to_text(*body)};
}

std::string route_of(const CaseResult& suspect) {
  return completion_route(suspect.failure.value().evidence.value().url);
}

SavedExchange send_again(const Client& client, const std::string& path, const ChatRequest& request) {
  const int tokens = rough_prompt_tokens(request.body);
  if (path == k_chat_path) return {request.body, client.chat(request, tokens).raw};
  const double limit_s =
      prefill_limit_s(client.arm, tokens) + 10 * client.arm.pace.decode(request.max_tokens, tokens);
  return {request.body, client.fetch(path, request.body, limit_s).body};
}

void retry_flaw(const CheckList& checks, CheckContext& context, const CaseResult& suspect, Retry way,
                ScriptPlayer* player) {
  Arm& arm = context.arms.front();
  const int number = next_try(context, suspect, way);
  if (way == Retry::with_lead_in) run_lead_in(checks, context, {suspect}, number, player);
  if (!context.all_up()) return;
  context.begin_case(arm, suspect.name);
  // The first request is not held against the clock.
  if (!arm.has_replied) Client{arm, Phase::warm_up}.chat({.messages = {{"user", "Hello"}}}, 100);
  arm.health.incidents.clear();
  const double start_s = context.clock();
  const auto request = suspect.name == case_name(Flaw::stream_differs)
                           ? std::nullopt
                           : flawed_request(context, suspect, number);
  const std::string path = request ? route_of(suspect) : k_chat_path;
  const Phase phase = suspect.name == case_name(Flaw::timed_errors) ? Phase::timed : Phase::test_case;
  const SavedExchange exchange =
      request ? send_again(Client{arm, phase}, path, *request) : probe_streaming(arm, phase, number);
  Try retry{.launch = arm.launch,
            .check = k_health,
            .name = suspect.name,
            .variant = Variant::streamed,
            .is_retry = true};
  retry.cost_s = context.clock() - start_s;
  retry.has_lead_in = way == Retry::with_lead_in;
  if (const Incident* again = find_or_null(
          arm.health.incidents, [&](const Incident& it) { return case_name(it.flaw) == suspect.name; })) {
    retry.problem = {Outcome::differs, "the reply", "a healthy one", again->detail};
    retry.evidence = context.keep_evidence(arm, suspect.name, {path, exchange});
  }
  if (arm.is_up()) context.record(std::move(retry));
}

// Some cases have no try of their own, and are read from the check's others.
bool has_tested(const Tries& tries, const CaseResult& suspect) {
  const Tries own = tries_named(tries, suspect.case_to_run());
  return was_tested(own.empty() ? tries : own);
}

// A retry has failed if it brought the server down, or if the check's rule blocks on it as on the first try.
Try retry_of(const Arm& arm, const CaseResult& suspect, const Tries& tries, const Rulings& rulings) {
  Try retry{.launch = arm.launch, .check = suspect.check, .name = suspect.name, .is_retry = true};
  for (const Try* it : tries_named(tries, suspect.case_to_run())) retry.cost_s += it->cost_s;
  const Ruling* ruling = find_or_null(rulings, [&](const Ruling& it) { return it.name == suspect.name; });
  const Try* failed = first_failed(tries_named(tries, suspect.name));
  const bool went_down = failed != nullptr && failed->problem.outcome == Outcome::crashed;
  if (!went_down && (ruling == nullptr || !is_blocking(*ruling))) return retry;
  const CaseFailure failure = ruling != nullptr ? ruling->failure.value_or(CaseFailure()) : CaseFailure();
  const Outcome outcome = is_failure(failure.kind) ? failure.kind : Outcome::differs;
  retry.variant = failure.variant;
  retry.problem = {went_down ? Outcome::crashed : outcome, failure.place, failure.expected, failure.received};
  retry.evidence = failure.evidence;
  retry.error_status = failure.error_status;
  return retry;
}

// One more try of each of these suspects of the context's check, as far as it could be tested.
std::vector<Try> try_again(const CheckList& checks, CheckContext& context, Retrying retrying, Retry way,
                           ScriptPlayer* player) {
  const Check& check = checks.named(context.check);
  if (way == Retry::with_lead_in)
    retrying.lead_in = run_lead_in(checks, context, retrying.suspects, retrying.number, player);
  context.retrying = &retrying;
  const std::vector<Try> tries = run_cases_again(check, context, player);
  context.retrying = nullptr;
  if (!context.all_up()) return {};
  Comparison comparison = comparison_of(context.view(), check.name, retrying.suspects.front().side);
  comparison.after = mapped(tries, [](const Try& it) { return &it; });
  comparison.is_retry = true;
  const Rulings rulings = rulings_of(check, comparison);
  std::vector<Try> retries;
  for (const auto& it : retrying.suspects) {
    Try retry = retry_of(context.arms.front(), it, comparison.after, rulings);
    retry.has_lead_in = way == Retry::with_lead_in;
    // One that could not be tested has not passed, and must not help to clear the case.
    if (retry.has_failed() || has_tested(comparison.after, it)) retries.push_back(std::move(retry));
  }
  return retries;
}

// False when no retry has shown anything.
bool retry_cases(const CheckList& checks, CheckContext& context, std::vector<CaseResult> suspects, Retry way,
                 ScriptPlayer* player) {
  Retrying retrying{.suspects = std::move(suspects)};
  for (const auto& it : retrying.suspects)
    retrying.number = std::max(retrying.number, next_try(context, it, way));
  const auto retries = try_again(checks, context, std::move(retrying), way, player);
  for (const Try& it : retries) context.record(it);
  return !retries.empty();
}

}  // namespace

std::vector<CaseId> find_cured(const CheckList& checks, CheckContext& context,
                               const std::vector<CaseResult>& regressions) {
  constexpr int k_passes = 2;
  std::vector<CaseId> cured;
  for (const auto& group : grouped(regressions, &CaseResult::check)) {
    context.check = group[0]->check;
    Retrying retrying{.suspects = mapped(group, [](const CaseResult* it) { return *it; })};
    while (!retrying.suspects.empty() && retrying.number++ < k_passes) {
      const auto retries = try_again(checks, context, retrying, Retry::alone, nullptr);
      std::erase_if(retrying.suspects, [&](const CaseResult& suspect) {
        return std::ranges::none_of(
            retries, [&](const Try& it) { return it.name == suspect.name && !it.has_failed(); });
      });
    }
    for (const CaseResult& it : retrying.suspects) cured.push_back({it.check, it.name});
  }
  return cured;
}

void run_retries(const CheckList& checks, CheckContext& context, ScriptPlayer* player) {
  const auto all = find_suspects(checks, context.run());
  const Launch launch = context.run().launch(context.arms.front().launch);
  const double until_s = retry_deadline_s(context.run(), launch);
  for (bool has_tried = true; std::exchange(has_tried, false);) {
    const auto due = due_suspects(checks, context.run(), all, launch, context.clock() < until_s);
    for (const auto& group : grouped(due.cases, &CaseResult::check)) {
      if (!context.all_up()) return;
      context.check = group[0]->check;
      const auto suspects = mapped(group, [](const CaseResult* it) { return *it; });
      if (context.check != k_health) {
        has_tried |= retry_cases(checks, context, suspects, due.way, player);
        continue;
      }
      for (const auto& it : suspects) {
        if (context.all_up()) retry_flaw(checks, context, it, due.way, player);
      }
      has_tried = true;
    }
  }
}

}  // namespace bracket
