#include "check/health/watch.hpp"
#include "checks/api/api.hpp"
#include "checks/api/wire.hpp"
#include "command/server_flags.hpp"
#include "util/interrupt.hpp"
#include "util/json.hpp"
#include "workload/prose.hpp"

namespace bracket {
namespace {

// A server that will refuse a prompt does so as soon as it has counted it. One that cuts it short would take
// minutes.
constexpr double k_refusal_s = 4;

bool is_reasoning_off(const Side& side) {
  return flag_value(side.command.args, {"--reasoning-budget"}) == "0" ||
         flag_value(side.command.args, {"--reasoning", "-rea"}) == "off";
}

// Puts the word ahead of the last thing that the user says.
void reword(Json& body, const std::string& word) {
  Json* text = body.contains("prompt") ? &body["prompt"] : body.contains("input") ? &body["input"] : nullptr;
  if (body.contains("messages")) {
    for (Json& message : body["messages"])
      text = string_at(message, "role") == "user" ? &message["content"] : text;
  }
  if (text != nullptr && text->is_string() && !text->get<std::string>().empty())
    *text = fmt::format("{}. {}", word, text->get<std::string>());
}

class RequestRunner {
 public:
  RequestRunner(CheckContext& context, Arm& arm) : m_context(context), m_arm(arm) {}

  void try_request(ApiRequest request, const Cue& cue = {}) {
    if (!m_arm.is_up() || interrupted() || !m_context.wants(request.name)) return;
    m_context.begin_case(m_arm, request.name);
    m_is_too_long = contains(request.body, k_too_long_slot);
    if (const std::string problem = cue.problem.empty() ? fill_slots(request.body, cue) : cue.problem;
        !problem.empty())
      return m_context.record(Observation{.launch = m_arm.launch,
                                          .check = k_api,
                                          .name = request.name,
                                          .outcome = CaseOutcome::not_testable,
                                          .problem = problem});
    if (request.name == "chat-plain" && is_reasoning_off(*m_arm.side)) request.expect.reasons = false;
    const WireReply whole = observe(request, cue, Variant::unstreamed, nullptr);
    if (request.streamed_too && m_arm.is_up() && !m_is_still_working)
      observe(request, cue, Variant::streamed, &whole);
  }

 private:
  // The token for the byte 0xE2, which begins a character and cannot end one.
  std::optional<int> lead_byte() {
    // No vocabulary has a token for U+2FFF, which is unassigned, so it falls back to bytes.
    const std::string body =
        to_text({{"content", "\u2FFF"}, {"with_pieces", true}, {"model", m_arm.endpoint().model}});
    const Fetched pieces = Client{m_arm, Phase::sizing, Excused::everything}.fetch(
        "/tokenize", body, m_arm.limits.silence_s + 10);
    const Json json = parse_json(pieces.body).value_or(Json());
    for (const auto& token : member(json, "tokens")) {
      if (const Json& bytes = member(token, "piece"); bytes.is_array() && !bytes.empty() && bytes[0] == 0xE2)
        return count_at(token, "id");
    }
    return std::nullopt;
  }

  // Gives the reason when it cannot.
  std::string fill_slots(std::string& body, const Cue& cue) {
    body = replace_all(body, k_say_slot, cue.carriers);
    if (contains(body, k_lead_byte_slot)) {
      const auto token = lead_byte();
      if (!token) return "the model has no token for half a character";
      body = replace_all(body, k_lead_byte_slot, std::to_string(*token));
    }
    if (!m_is_too_long) return "";
    if (m_arm.props.context == 0) return "the server does not say how long its context is";
    std::string filler;
    for (int i = 0; i < m_arm.props.context / 2 + 100; ++i)
      filler += "q 7 ";  // a letter and a digit are never one token
    body = replace_all(body, k_too_long_slot, filler);
    return "";
  }

  // A failure may be the luck of what the model wrote, so a retry has it write something else. A change of
  // shape, though, shows only beside the same text.
  bool is_reworded(const ApiRequest& request) const {
    return m_context.retrying != nullptr && !request.is_users && !request.say && !m_is_too_long &&
           !has(mapped(m_context.retrying->suspects, &CaseResult::source), request.name);
  }

  std::string body_for(const ApiRequest& request, const Cue& cue, Variant variant) const {
    const auto own = parse_json(request.body);
    if (!own || !own->is_object()) return request.body;
    const Endpoint& endpoint = m_arm.endpoint();
    Json body = parse_json(endpoint.extra_body).value_or(Json::object());
    body.update(*own);
    if (is_reworded(request)) reword(body, opener(static_cast<std::size_t>(m_context.try_number())));
    if (!endpoint.model.empty()) body["model"] = endpoint.model;
    if (request.streamed_too) body["stream"] = variant == Variant::streamed;
    if (cue.thinking) body["chat_template_kwargs"]["enable_thinking"] = *cue.thinking;
    return to_text(body);
  }

  double limit_s(const std::string& body) const {
    const int prompt_tokens = m_is_too_long ? m_arm.props.context : static_cast<int>(body.size() / 2);
    if (m_is_too_long && m_arm.pace.prefill(prompt_tokens) > k_refusal_s)
      return k_refusal_s + m_arm.props.context / 30'000.0;
    const int tokens = count_at(parse_json(body).value_or(Json()), "max_tokens").value_or(4096);
    return std::max(prefill_limit_s(m_arm, prompt_tokens), quick_call_limit_s(m_arm)) +
           10 * m_arm.pace.decode(tokens, 0);
  }

  std::string problem_of(const ApiRequest& request, const WireReply& reply, const WireReply* whole) const {
    std::string problem = judge_wire(reply, request.expect);
    if (m_is_too_long && !problem.empty()) return "a prompt that is over the context is silently cut short";
    const bool says_it_all = request.say && !request.expect.is && request.expect.contains.empty() &&
                             !keeps_reasoning_in_content(*m_arm.side);
    if (problem.empty() && says_it_all)
      problem = judge_speech(reply, *request.say, m_context.inputs.control().expected.calls.at(0).arguments);
    if (problem.empty() && whole != nullptr)
      problem = judge_stream(reply, *whole, request.say || request.expect.is);
    return problem;
  }

  WireReply observe(const ApiRequest& request, const Cue& cue, Variant variant, const WireReply* whole) {
    const double start = m_context.clock();

    const std::string body = body_for(request, cue, variant);
    const Client client{m_arm, Phase::test_case, m_is_too_long ? Excused::silence : Excused::nothing};
    Strings controls;
    WireReply control;
    if (whole == nullptr && !request.expect.reads.empty()) {
      controls.push_back(without_part(body, request.expect.reads).value_or(body));
      const Fetched answer = client.fetch(request.path, controls[0], limit_s(body));
      control = read_wire(answer.result.status, answer.body);
    }
    const Fetched fetched = client.fetch(request.path, body, limit_s(body));
    const HttpResult& result = fetched.result;
    m_is_still_working = m_is_too_long && result.transport == Transport::silent;
    WireReply reply = read_wire(m_is_still_working ? 200 : result.status, fetched.body);
    reply.shape.values["Content-Type"] = lower(trim(split(result.content_type, ';')[0]));
    Observation seen{.launch = m_arm.launch,
                     .check = k_api,
                     .name = request.name,
                     .variant = variant,
                     .problem = problem_of(request, reply, whole),
                     .shape = reply.shape,
                     .is_users = request.is_users};
    if (seen.problem.empty() && !controls.empty())
      seen.problem = judge_reading(reply, control, request.expect.reads);
    if (result.transport != Transport::complete && !m_is_still_working)
      seen.problem = m_arm.has_crashed() ? "the server " + m_arm.detail : result.error;
    if (interrupted() || m_arm.ending == Ending::crowded_out) return reply;
    seen.outcome = seen.problem.empty() ? CaseOutcome::works : CaseOutcome::fails;
    if (request.expect.refused && seen.problem.empty()) excuse_last_error(m_arm);
    // A change of shape shows only once both sides are in, so every reply is kept.
    seen.evidence =
        m_context.keep_evidence(m_arm, request.name, request.path, {body, fetched.body}, controls);
    m_context.revive(m_arm, request.name);
    seen.cost_s = m_context.clock() - start;
    m_context.record(std::move(seen));
    return reply;
  }

  CheckContext& m_context;
  Arm& m_arm;
  bool m_is_too_long = false;
  bool m_is_still_working = false;
};

bool has_had_api(const CheckContext& context, const Arm& arm, bool scripted) {
  const auto seen = context.records<Observation>(arm.label());
  return std::ranges::any_of(seen, [&](const Observation* it) {
    return it->check == k_api && is_scripted(context.run().launch(it->launch).purpose) == scripted;
  });
}

}  // namespace

void run_api(CheckContext& context) {
  std::vector<ApiRequest> requests = context.inputs.scenario.requests;
  // A server may go on with a prompt that is too long after we have hung up.
  std::ranges::stable_partition(requests,
                                [](const ApiRequest& it) { return !contains(it.body, k_too_long_slot); });
  for (Arm& arm : context.arms) {
    if (has_had_api(context, arm, false)) continue;
    RequestRunner runner(context, arm);
    const bool was_scripted = has_had_api(context, arm, true);
    for (const auto& request : requests) {
      if (!request.say) runner.try_request(request);
      if (request.say && !was_scripted)
        runner.try_request(request, {.problem = "it needs every side launched here, on the scripted model"});
    }
  }
}

void run_scripted_api(CheckContext& context, ScriptPlayer& player) {
  Arm& arm = context.arms.front();
  RequestRunner runner(context, arm);

  for (const auto& request : context.inputs.scenario.requests) {
    if (request.say && arm.is_up())
      runner.try_request(request, player.cue_for(script_of(request, context.inputs)));
  }
}

}  // namespace bracket
