#include "base/json.hpp"
#include "checks/api/api.hpp"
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

bool is_too_long(const ApiRequest& request) {
  return contains(request.body, k_too_long_slot);
}

// What the requests to one server share.
struct ApiMemory {
  ApiMemory(const CheckContext& /*context*/, const Arm& /*arm*/) {}

  std::map<std::string, WireReply> controls;  // by path and body
  std::optional<bool> fences_json;
};

// One request, with its slots filled, on its way to one server.
struct ApiCall {
  Attempt& attempt;
  const ApiRequest& request;
  bool overflows;  // its prompt is over the context
  Arm& arm = attempt.arm;

  double limit_s(const std::string& body) const {
    const int prompt_tokens = overflows ? arm.props.context : rough_prompt_tokens(body);
    if (overflows && arm.pace.prefill(prompt_tokens) > k_refusal_s)
      return k_refusal_s + arm.props.context / 30'000.0;
    const int tokens = reply_limit(parse_json(body).value_or(Json())).value_or(4096);
    return std::max(prefill_limit_s(arm, prompt_tokens), quick_call_limit_s(arm)) +
           10 * arm.pace.decode(tokens, 0);
  }

  Fetched send(const std::string& body) const {
    const std::string key = arm.endpoint().api_key;
    if (!request.sends_key) arm.server->endpoint().api_key.clear();
    Fetched fetched = Client{arm, Phase::test_case, overflows ? Excused::silence : Excused::nothing}.fetch(
        sent_path(request, arm), body, limit_s(body));
    arm.server->endpoint().api_key = key;
    // 501 only says that the server was started without some feature.
    if (fetched.result.status == 501) excuse_last_error(arm);
    return fetched;
  }

  // Many cases share their control, but a request that is to be repeated cannot be its own.
  WireReply answer_to_control(const std::string& control, const std::string& body) const {
    auto& controls = attempt.shared<ApiMemory>().controls;
    const auto known = controls.find(request.path + control);
    if (known != controls.end() && control != body) return known->second;
    const Fetched answer = send(control);
    return controls[request.path + control] = read_wire(answer.result.status, answer.body);
  }
};

// A failure may be the luck of what the model wrote, so a retry has it write something else. A change of
// shape, though, shows only beside the same text.
std::string opening_for(const ApiCall& call) {
  const Retrying* retrying = call.attempt.context.retrying;
  const bool is_reworded = retrying != nullptr && !call.request.is_users && !call.request.is_scripted &&
                           !call.overflows &&
                           !has(mapped(retrying->suspects, &CaseResult::source), call.request.name);
  return is_reworded ? opener(static_cast<std::size_t>(retrying->number)) : "";
}

// `unstreamed` is given for a stream.
Problem problem_in(const ApiCall& call, const SavedExchange& exchange, const WireReply& reply,
                   const WireReply* unstreamed) {
  const ApiRequest& request = call.request;
  const ApiExpectation& expect = request.expect;
  if (expect.is_vetoed)
    return reply.shape.status == 400 ? judge_wire(reply, {}) : judge_promises(reply, exchange.request);
  Problem problem = judge_wire(reply, expect);
  if (call.overflows && problem) return problem_of("a prompt that is over the context is silently cut short");
  if (expect.refused) return problem;
  const bool says_it_all = request.say && !expect.is &&
                           (expect.contains + expect.lacks + expect.values).empty() && !expect.most_tokens &&
                           !keeps_reasoning_in_content(*call.arm.side);
  if (!problem) problem = judge_promises(reply, exchange.request);
  if (!problem) problem = problem_of(judge_values(exchange.reply, expect.values));
  if (!problem && says_it_all)
    problem = problem_of(judge_speech(reply, *request.say,
                                      call.attempt.context.inputs.control().expected.calls.at(0).arguments));
  if (!problem && unstreamed != nullptr)
    problem = problem_of(judge_stream(reply, *unstreamed, request.say || expect.is));
  return problem;
}

// Rounding can tip a near tie between two requests that should be alike, but seldom three times.
bool matches_when_sent_again(const ApiCall& call, const std::string& body) {
  const auto text_of = [&](const std::string& it) {
    const Fetched answer = call.send(it);
    return answer.ok() ? std::optional(read_wire(200, answer.body).shape.text) : std::nullopt;
  };
  for (int tries = 0; tries < 2 && call.arm.is_up() && call.request.path != "/apply-template"; ++tries) {
    if (const auto text = text_of(body); text && text == text_of(control_body(body, call.request.expect)))
      return true;
  }
  return false;
}

Problem problem_beside(const WireReply& control, const ApiCall& call, const std::string& body,
                       const WireReply& reply) {
  Problem problem = judge_control(reply, control, call.request.expect);
  const bool may_be_rounding = problem.outcome == Outcome::setting_without_effect &&
                               !call.request.expect.same_with.empty() && !reply.is_refusal;
  return may_be_rounding && matches_when_sent_again(call, body) ? Problem() : problem;
}

// We cannot read a grammar, but can see whether the reply is the same without it.
bool ignores_grammar(const ApiCall& call, const std::string& body, const WireReply& reply) {
  const auto without =
      call.request.is_users && !reply.is_refusal ? without_part(body, "/grammar") : std::nullopt;
  if (!without) return false;
  const std::string seeded = R"({"seed": 1, "cache_prompt": false})";
  const WireReply bound = call.answer_to_control(patched(body, seeded), body);
  return bound.shape.text == call.answer_to_control(patched(*without, seeded), body).shape.text;
}

// Gives the bodies of those that a curl line can repeat, since it has one path.
Strings send_earlier_requests(const ApiCall& call, const ScriptedPrompt& scripted) {
  Strings bodies;
  for (const ApiRequest& earlier : call.request.after) {
    const std::string body = sent_body(earlier, call.arm, scripted, Variant::unstreamed, opening_for(call));
    ApiCall{call.attempt, earlier, call.overflows}.send(body);
    if (earlier.path == call.request.path) bodies.push_back(body);
  }
  return bodies;
}

// Some formats put JSON into a code fence, as Gemma 4's does, and their grammar vetoes it bare.
bool wants_fenced_json(const Attempt& attempt) {
  const Inputs& inputs = attempt.context.inputs;
  Arm& arm = attempt.arm;
  const ApiRequest* plain = find_or_null(
      inputs.scenario.requests, [](const ApiRequest& it) { return it.name == k_said_schema_case && it.say; });
  const auto comes_through = [&](bool is_fenced) {
    ApiRequest request = *plain;
    const ScriptedPrompt scripted = attempt.player->prompt_for(script_of(request, inputs), is_fenced);
    if (!scripted.problem.empty() || !fill_slots(request, arm, scripted).empty()) return false;
    const Fetched answer = Client{arm, Phase::sizing, Excused::everything}.fetch(
        request.path, sent_body(request, arm, scripted, Variant::unstreamed, ""), quick_call_limit_s(arm));
    return answer.ok() && trim(read_wire(200, answer.body).content) == plain->say->content;
  };
  return plain != nullptr && !comes_through(false) && comes_through(true);
}

ScriptedPrompt prompt_for(Attempt& attempt, const ApiRequest& request) {
  if (!request.say) return {};
  std::optional<bool>& fences_json = attempt.shared<ApiMemory>().fences_json;
  if (says_json(request) && !fences_json) fences_json = wants_fenced_json(attempt);
  return attempt.player->prompt_for(script_of(request, attempt.context.inputs),
                                    says_json(request) && fences_json == true);
}

}  // namespace

Facts ApiProbe::operator()(Attempt& attempt) {
  Arm& arm = attempt.arm;
  const bool is_stream = attempt.variant != Variant::unstreamed;
  if (!is_stream) m_scripted = prompt_for(attempt, m_request);
  ApiRequest request = m_request;
  if (const std::string why =
          m_scripted.problem.empty() ? fill_slots(request, arm, m_scripted) : m_scripted.problem;
      !why.empty())
    return {not_testable(why), ApiReply{.is_users = request.is_users, .rests_on = means_of(request)}};
  if (request.name == "chat-plain" && is_reasoning_off(*arm.side)) request.expect.reasons = false;

  const ApiCall call{attempt, request, is_too_long(m_request)};
  const std::string body = sent_body(request, arm, m_scripted, attempt.variant, opening_for(call));
  Strings other_requests = send_earlier_requests(call, m_scripted);
  std::optional<WireReply> control;
  if (const std::string other = is_stream ? "" : control_body(body, request.expect); !other.empty())
    control = call.answer_to_control(other_requests.emplace_back(other), body);
  const Fetched fetched = call.send(body);
  const bool is_still_working = call.overflows && fetched.result.transport == Transport::silent;
  WireReply reply = read_wire(is_still_working ? 200 : fetched.result.status, fetched.body);
  reply.shape.values["Content-Type"] = lower(trim(split(fetched.result.content_type, ';')[0]));
  reply.shape.stream_faults = stream_faults(fetched.body, body);

  Problem problem = problem_in(call, {body, fetched.body}, reply, is_stream ? &m_unstreamed : nullptr);
  // The noise behind a veto has no shape worth comparing.
  ApiReply seen{.shape = request.expect.is_vetoed && !problem ? ReplyShape{.status = 200} : reply.shape,
                .tokens = reply.tokens.value_or(0),
                .ran_to_limit = reply.hit_limit(),
                .is_users = request.is_users,
                .rests_on = means_of(request),
                .matters_to = request.matters_to};
  if (!problem && control) problem = problem_beside(*control, call, body, reply);
  if (problem && !reply.is_refusal && !request.meaning.empty())
    problem.received = fmt::format("{} ({})", request.meaning, problem.received);
  if (fetched.result.transport != Transport::complete && !is_still_working)
    problem = problem_of(fetched.result.error);
  if ((request.expect.refused || request.expect.is_vetoed) && !problem) excuse_last_error(arm);
  seen.is_unconstrained = problem.outcome == Outcome::format_not_enforced ||
                          (!problem && !is_stream && ignores_grammar(call, body, reply));
  if (!is_stream) m_unstreamed = std::move(reply);
  // A change of shape shows only once both sides are in, so every reply is kept.
  return {std::move(problem), std::move(seen),
          Sent{.path = sent_path(request, arm),
               .exchange = {body, fetched.body},
               .other_requests = std::move(other_requests),
               .sends_key = request.sends_key,
               .is_always_kept = true},
          is_still_working};
}

}  // namespace bracket
