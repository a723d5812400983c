#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "checks/api/api.hpp"
#include "checks/api/bodies.hpp"
#include "checks/api/flags.hpp"
#include "checks/api/judge.hpp"
#include "checks/api/means.hpp"
#include "harness/health/watch.hpp"
#include "harness/wire/stream_rules.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/requests/prose.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

// A server that will refuse a prompt does so as soon as it has counted it. One that cuts it short would take
// minutes.
constexpr double k_refusal_s = 4;

bool is_reasoning_off(const Side& side) {
  return flag_value(side.command.args, {"--reasoning-budget"}) == "0" ||
         flag_value(side.command.args, {"--reasoning", "-rea"}) == "off";
}

class RequestRunner {
 public:
  RequestRunner(CheckContext& context, Arm& arm) : m_context(context), m_arm(arm) {}

  void try_request(ApiRequest request, const Cue& cue = {}) {
    if (!m_arm.is_up() || interrupted() || !m_context.wants(request.name)) return;
    m_context.begin_case(m_arm, request.name);
    m_is_too_long = contains(request.body, k_too_long_slot);
    if (std::string problem = cue.problem.empty() ? fill_slots(request, m_arm, cue) : cue.problem;
        !problem.empty()) {
      Observation seen = observation_of(request, Variant::unstreamed);
      seen.outcome = CaseOutcome::not_testable;
      seen.problem = std::move(problem);
      return m_context.record(std::move(seen));
    }
    if (request.name == "chat-plain" && is_reasoning_off(*m_arm.side)) request.expect.reasons = false;
    const WireReply whole = observe(request, cue, Variant::unstreamed, nullptr);
    if (request.streamed_too && m_arm.is_up() && !m_is_still_working)
      observe(request, cue, Variant::streamed, &whole);
  }

 private:
  Observation observation_of(const ApiRequest& request, Variant variant) const {
    return {.launch = m_arm.launch,
            .check = k_api,
            .name = request.name,
            .variant = variant,
            .is_users = request.is_users,
            .is_optional = request.is_optional,
            .informational = request.informational,
            .rests_on = means_of(request)};
  }

  // A failure may be the luck of what the model wrote, so a retry has it write something else. A change of
  // shape, though, shows only beside the same text.
  std::string opening_for(const ApiRequest& request) const {
    const bool is_reworded = m_context.retrying != nullptr && !request.is_users && !request.is_scripted &&
                             !m_is_too_long &&
                             !has(mapped(m_context.retrying->suspects, &CaseResult::source), request.name);
    return is_reworded ? opener(static_cast<std::size_t>(m_context.try_number())) : "";
  }

  double limit_s(const std::string& body) const {
    const int prompt_tokens = m_is_too_long ? m_arm.props.context : rough_prompt_tokens(body);
    if (m_is_too_long && m_arm.pace.prefill(prompt_tokens) > k_refusal_s)
      return k_refusal_s + m_arm.props.context / 30'000.0;
    const int tokens = reply_limit(parse_json(body).value_or(Json())).value_or(4096);
    return std::max(prefill_limit_s(m_arm, prompt_tokens), quick_call_limit_s(m_arm)) +
           10 * m_arm.pace.decode(tokens, 0);
  }

  Fetched send(const ApiRequest& request, const std::string& body) {
    const std::string key = m_arm.endpoint().api_key;
    if (!request.sends_key) m_arm.server->endpoint().api_key.clear();
    Fetched fetched =
        Client{m_arm, Phase::test_case, m_is_too_long ? Excused::silence : Excused::nothing}.fetch(
            sent_path(request, m_arm), body, limit_s(body));
    m_arm.server->endpoint().api_key = key;
    // 501 only says that the server was started without some feature.
    if (fetched.result.status == 501) excuse_last_error(m_arm);
    return fetched;
  }

  // Many cases share their control, but a request that is to be repeated cannot be its own.
  WireReply answer_to_control(const ApiRequest& request, const std::string& control,
                              const std::string& body) {
    const auto known = m_controls.find(request.path + control);
    if (known != m_controls.end() && control != body) return known->second;
    const Fetched answer = send(request, control);
    return m_controls[request.path + control] = read_wire(answer.result.status, answer.body);
  }

  ReplyProblem problem_of(const ApiRequest& request, const SavedExchange& exchange, const WireReply& reply,
                          const WireReply* whole) const {
    const ApiExpectation& expect = request.expect;
    if (expect.is_vetoed)
      return reply.shape.status == 400 ? judge_wire(reply, {}) : judge_promises(reply, exchange.request);
    ReplyProblem problem = judge_wire(reply, expect);
    if (m_is_too_long && problem) return {"a prompt that is over the context is silently cut short"};
    if (expect.refused) return problem;
    const bool says_it_all = request.say && !expect.is &&
                             (expect.contains + expect.lacks + expect.values).empty() &&
                             !expect.most_tokens && !keeps_reasoning_in_content(*m_arm.side);
    if (!problem) problem = judge_promises(reply, exchange.request);
    if (!problem) problem = {judge_values(exchange.reply, expect.values)};
    if (!problem && says_it_all)
      problem = {
          judge_speech(reply, *request.say, m_context.inputs.control().expected.calls.at(0).arguments)};
    if (!problem && whole != nullptr) problem = {judge_stream(reply, *whole, request.say || expect.is)};
    return problem;
  }

  ReplyProblem problem_beside(const WireReply& control, const ApiRequest& request, const std::string& body,
                              const WireReply& reply) {
    ReplyProblem problem = judge_control(reply, control, request.expect);
    const bool may_be_rounding = problem.kind == ProblemKind::setting_without_effect &&
                                 !request.expect.same_with.empty() && !reply.is_refusal;
    return may_be_rounding && matches_when_sent_again(request, body) ? ReplyProblem() : problem;
  }

  // Rounding can tip a near tie between two requests that should be alike, but seldom three times.
  bool matches_when_sent_again(const ApiRequest& request, const std::string& body) {
    const auto text_of = [&](const std::string& it) {
      const Fetched answer = send(request, it);
      return answer.ok() ? std::optional(read_wire(200, answer.body).shape.text) : std::nullopt;
    };
    for (int tries = 0; tries < 2 && m_arm.is_up() && request.path != "/apply-template"; ++tries) {
      if (const auto text = text_of(body); text && text == text_of(control_body(body, request.expect)))
        return true;
    }
    return false;
  }

  // We cannot read a grammar, but can see whether the reply is the same without it.
  bool ignores_grammar(const ApiRequest& request, const std::string& body, const WireReply& reply) {
    const auto without =
        request.is_users && !reply.is_refusal ? without_part(body, "/grammar") : std::nullopt;
    if (!without) return false;
    const std::string seeded = R"({"seed": 1, "cache_prompt": false})";
    const WireReply bound = answer_to_control(request, patched(body, seeded), body);
    return bound.shape.text == answer_to_control(request, patched(*without, seeded), body).shape.text;
  }

  WireReply observe(const ApiRequest& request, const Cue& cue, Variant variant, const WireReply* whole) {
    const double start = m_context.clock();
    const std::string body = sent_body(request, m_arm, cue, variant, opening_for(request));
    Strings company;  // for the curl line, which has one path
    for (const ApiRequest& earlier : request.after) {
      const std::string own = sent_body(earlier, m_arm, cue, Variant::unstreamed, opening_for(request));
      send(earlier, own);
      if (earlier.path == request.path) company.push_back(own);
    }
    std::optional<WireReply> control;
    if (const std::string other = whole == nullptr ? control_body(body, request.expect) : ""; !other.empty())
      control = answer_to_control(request, company.emplace_back(other), body);
    const Fetched fetched = send(request, body);
    const HttpResult& result = fetched.result;
    m_is_still_working = m_is_too_long && result.transport == Transport::silent;
    WireReply reply = read_wire(m_is_still_working ? 200 : result.status, fetched.body);
    reply.shape.values["Content-Type"] = lower(trim(split(result.content_type, ';')[0]));
    reply.shape.stream_faults = stream_faults(fetched.body, body);
    ReplyProblem problem = problem_of(request, {body, fetched.body}, reply, whole);
    Observation seen = observation_of(request, variant);
    seen.tokens = reply.tokens.value_or(0);
    seen.ran_to_limit = reply.hit_limit();
    // The noise behind a veto has no shape worth comparing.
    seen.shape = request.expect.is_vetoed && !problem ? ReplyShape{.status = 200} : reply.shape;
    if (!problem && control) problem = problem_beside(*control, request, body, reply);
    if (problem && !reply.is_refusal && !request.meaning.empty())
      problem.text = fmt::format("{} ({})", request.meaning, problem.text);
    if (result.transport != Transport::complete && !m_is_still_working)
      problem = {m_arm.has_crashed() ? "the server " + m_arm.detail : result.error};
    if (interrupted() || m_arm.ending == Ending::crowded_out) return reply;
    seen.problem = problem.text;
    seen.outcome = problem ? CaseOutcome::fails : CaseOutcome::works;
    if ((request.expect.refused || request.expect.is_vetoed) && !problem) excuse_last_error(m_arm);
    seen.problem_kind = problem.kind;
    seen.is_unconstrained = problem.kind == ProblemKind::format_not_enforced ||
                            (!problem && whole == nullptr && ignores_grammar(request, body, reply));
    // A change of shape shows only once both sides are in, so every reply is kept.
    seen.evidence = m_context.keep_evidence(m_arm, request.name, sent_path(request, m_arm),
                                            {body, fetched.body}, company);
    seen.evidence->needs_key &= request.sends_key;
    m_context.revive(m_arm, request.name);
    seen.cost_s = m_context.clock() - start;
    m_context.record(std::move(seen));
    return reply;
  }

  CheckContext& m_context;
  Arm& m_arm;
  bool m_is_too_long = false;
  bool m_is_still_working = false;
  std::map<std::string, WireReply> m_controls;  // by path and body
};

// Some formats put JSON into a code fence, as Gemma 4's does, and their grammar vetoes it bare.
bool wants_fenced_json(CheckContext& context, ScriptPlayer& player) {
  Arm& arm = context.arms.front();
  const ApiRequest* plain = find_or_null(context.inputs.scenario.requests, [](const ApiRequest& it) {
    return it.name == k_said_schema_case && it.say;
  });
  const auto comes_through = [&](bool is_fenced) {
    ApiRequest request = *plain;
    const Cue cue = player.cue_for(script_of(request, context.inputs), is_fenced);
    if (!cue.problem.empty() || !fill_slots(request, arm, cue).empty()) return false;
    const Fetched answer = Client{arm, Phase::sizing, Excused::everything}.fetch(
        request.path, sent_body(request, arm, cue, Variant::unstreamed, ""), quick_call_limit_s(arm));
    return answer.ok() && trim(read_wire(200, answer.body).content) == plain->say->content;
  };
  return plain != nullptr && !comes_through(false) && comes_through(true);
}

bool has_had_api(const CheckContext& context, const Arm& arm, bool scripted) {
  const auto seen = context.records<Observation>(arm.label());
  return std::ranges::any_of(seen, [&](const Observation* it) {
    return it->check == k_api && is_scripted(context.run().launch(it->launch).purpose) == scripted;
  });
}

std::vector<ApiRequest> requests_for(const CheckContext& context, const Arm& arm) {
  std::vector<ApiRequest> requests = context.inputs.scenario.requests;
  add_flag_cases(requests, context.plan().side(arm.label(), context.model), arm.props);
  // Repeated crashes end the check early, so the user's own requests go first.
  put_first(requests, &ApiRequest::is_users);
  // A server may go on with a prompt that is too long after we have hung up.
  put_first(requests, [](const ApiRequest& it) { return !contains(it.body, k_too_long_slot); });
  return requests;
}

}  // namespace

void run_api(CheckContext& context) {
  for (Arm& arm : context.arms) {
    if (has_had_api(context, arm, false)) continue;
    RequestRunner runner(context, arm);
    const bool was_scripted = has_had_api(context, arm, true);
    for (const auto& request : requests_for(context, arm)) {
      if (!request.is_scripted) runner.try_request(request);
      if (request.is_scripted && !was_scripted)
        runner.try_request(request, {.problem = "it needs every side launched here, on the scripted model"});
    }
  }
}

void run_scripted_api(CheckContext& context, ScriptPlayer& player) {
  Arm& arm = context.arms.front();
  RequestRunner runner(context, arm);
  std::optional<bool> fences_json;
  for (const auto& request : requests_for(context, arm)) {
    if (!request.is_scripted || !arm.is_up() || !context.wants(request.name)) continue;
    if (says_json(request) && !fences_json) fences_json = wants_fenced_json(context, player);
    const bool is_fenced = says_json(request) && fences_json == true;
    runner.try_request(request,
                       request.say ? player.cue_for(script_of(request, context.inputs), is_fenced) : Cue());
  }
}

}  // namespace bracket
