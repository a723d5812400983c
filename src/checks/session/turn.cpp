#include "checks/session/session.hpp"

#include "base/json.hpp"
#include "harness/calls/judge.hpp"
#include "harness/costs.hpp"
#include "harness/exchange.hpp"
#include "harness/health/watch.hpp"
#include "harness/wire/reply.hpp"
#include "harness/wire/stream_rules.hpp"
#include "llama/requests/repetition.hpp"
#include "llama/requests/request_fields.hpp"
#include "llama/requests/text_flaws.hpp"

namespace bracket {
namespace {

struct TimedWire {
  HttpResult result;
  WireReply reply;
  std::optional<double> first_token_s;
  std::string raw;  // only when it is to be kept
};

Json turn_body(const CheckContext& context, const Arm& arm, const RecordedSession& session, int number,
               const TurnChanges& changes) {
  const auto index = static_cast<std::size_t>(number) - 1;
  Json body = parse_json(session.body(index)).value_or(Json::object());
  body.merge_patch(parse_json(arm.endpoint().extra_body).value_or(Json::object()));
  if (!arm.endpoint().model.empty()) body["model"] = arm.endpoint().model;
  if (!changes.opening.empty()) put_ahead(body, changes.opening);
  // A retry gives more room, so that a reply which is only longer is not taken for one that never ends.
  const int room = replay_limit(session.turns[index].reply_tokens) * (context.retrying != nullptr ? 4 : 1);
  const int limit = changes.limit.value_or(context.check_plan().max_tokens.value_or(room));
  set_reply_limit(body, session.turns[index].route, std::min(limit, reply_limit(body).value_or(limit)));
  // So that equal builds write equal replies.
  if (!count_at(body, "seed"))
    body["seed"] = (context.plan().seed + 1000 * static_cast<std::uint64_t>(number) +
                    static_cast<std::uint64_t>(context.try_number())) %
                   1'000'000'007;
  return body;
}

TimedWire send_turn(Arm& arm, const std::string& route, const Json& body, const std::string& text,
                    bool keeps_raw) {
  constexpr std::size_t k_largest_reply = 256U << 20U;
  constexpr std::size_t k_largest_kept = 16U << 20U;
  const int prompt_tokens =
      std::min(rough_prompt_tokens(text), arm.props.context > 0 ? arm.props.context : 1 << 24);
  // A stream holds a call back until it can be parsed.
  const double writing_s =
      arm.limits.silence_s + 10 * arm.pace.decode(reply_limit(body).value_or(0), prompt_tokens);
  TimedWire wire;
  std::optional<WireReader> reader;
  std::size_t bytes = 0;
  wire.result = Client{arm}.send({route, text, {prefill_limit_s(arm, prompt_tokens) + writing_s, writing_s}},
                                 [&](int status, std::string_view piece, double at_s) {
                                   if ((bytes += piece.size()) > k_largest_reply)
                                     return ReadResult::too_large;
                                   if (keeps_raw && bytes <= k_largest_kept) wire.raw += piece;
                                   if (!reader) reader.emplace(status, WireDetail::without_shape);
                                   if (!reader->feed(piece)) return ReadResult::nothing_new;
                                   wire.first_token_s = wire.first_token_s.value_or(at_s);
                                   return ReadResult::progress;
                                 });
  wire.reply = reader ? reader->finish() : read_wire(wire.result.status, "");
  return wire;
}

// A server's error often quotes the request, or what the model wrote. Its type is one of a few fixed words.
std::string error_of(const TimedWire& wire, bool quotes) {
  const ReplyShape& shape = wire.reply.shape;
  if (wire.result.transport != Transport::complete)
    return wire.result.error.empty() ? "the reply is endless" : wire.result.error;
  if (!wire.reply.is_refusal)
    return wire.reply.is_malformed   ? "the reply is not JSON"
           : !wire.reply.has_ended() ? "the reply breaks off"
                                     : "";
  std::string error = shape.status == 200 ? "an error inside a 200" : fmt::format("HTTP {}", shape.status);
  if (shape.error_type.ends_with("_error") && !contains(shape.error_type, " "))
    error += " (" + shape.error_type + ")";
  return quotes ? error + ": " + shorten(shape.error_text, 160) : error;
}

void judge_calls(ReplayedTurn& turn, const WireReply& reply, const Json& body) {
  const auto tools = offered_tools(body);
  if (tools.empty()) return;
  Reply whole{.content = reply.content, .calls = reply.calls};
  // A stream of Anthropic's has no delta for a call without arguments.
  for (ToolCall& call : whole.calls) call.arguments = call.arguments.empty() ? "{}" : call.arguments;
  const Outcome flaw = flaw_of_calls(tools, whole);
  turn.ending = flaw != Outcome::pass ? TurnEnding::bad_call
                : whole.calls.empty() ? TurnEnding::text
                                      : TurnEnding::call;
  turn.problem = flaw == Outcome::bad_json        ? "a call's arguments are not JSON"
                 : flaw == Outcome::breaks_schema ? "a call does not fit its schema"
                 : flaw == Outcome::leaked_markup ? "a call's markup is left in the text"
                 : flaw != Outcome::pass          ? "it calls a tool that was not offered"
                                                  : "";
  if (turn.ending != TurnEnding::call) return;
  if (has(mapped(reply.calls, &ToolCall::id), "")) turn.problem = "a call has no id";
  // OpenAI itself says "stop" when the request named the tool.
  if (is_one_of(reply.ending, {"stop", "end_turn"}) && !member(body, "tool_choice").is_object())
    turn.problem = fmt::format("a call ends with '{}', so an agent would not run it", reply.ending);
  if (!turn.problem.empty()) turn.ending = TurnEnding::bad_call;
}

Strings flaws_of_reply(Arm& arm, const TimedWire& wire, bool offers_tools, const std::string& request) {
  const WireReply& reply = wire.reply;
  const std::string text = reply.reasoning + reply.content;
  Strings flaws = mapped(stream_faults(wire.raw, request), stream_fault_text);
  if (trim(text).empty() && reply.calls.empty()) flaws.emplace_back("the reply is empty");
  // A call's markup is counted and not sent, and a call that the limit cuts is dropped.
  const bool is_all_text = reply.calls.empty() && !(offers_tools && reply.hit_limit());
  if (is_all_text && !trim(text).empty() && has_lost_text(arm, text, reply.tokens.value_or(0)))
    flaws.emplace_back("the reply holds far less text than the tokens that the server counted");
  if (is_stuck(text) || is_gibberish(text)) flaws.emplace_back("the reply is stuck on one token, or garbled");
  if (contains(reply.content, "think>")) flaws.emplace_back("reasoning is left in the content");
  if (!leaked_marker(reply.content).empty())
    flaws.emplace_back("a marker of the template is left in the content");
  return flaws;
}

}  // namespace

ReplayedTurn replay_turn(CheckContext& context, Arm& arm, const RecordedSession& session, int number,
                         const TurnChanges& changes) {
  const bool quotes = session.is_built_in || context.settings<SessionSettings>().quotes;
  const RecordedTurn& recorded = session.turns.at(static_cast<std::size_t>(number) - 1);
  const std::string& route = recorded.route;
  const bool reads_reply = changes.is_judged && recorded.kind == TurnKind::recorded;
  const Json body = turn_body(context, arm, session, number, changes);
  const std::string text = to_text(body);
  const TimedWire wire = send_turn(arm, route, body, text, changes.is_judged);
  const WireReply& reply = wire.reply;
  ReplayedTurn turn{.number = number,
                    .problem = error_of(wire, quotes),
                    .prompt_tokens = reply.prompt_tokens,
                    .cached_tokens = reply.cached_tokens,
                    .reply_tokens = reply.tokens.value_or(0),
                    .total_ms = 1000 * wire.result.seconds,
                    .kind = recorded.kind};
  // An unstreamed reply's first token is not seen. Where it has no timings, every side gets the baseline's
  // pace.
  const Pace pace = pace_of(context.run(), context.plan().baseline().label, context.model.label);
  const double writing_ms = reply.decode_ms.value_or(
      1000 * pace.decode(std::max(turn.reply_tokens - 1, 0), reply.prompt_tokens.value_or(0)));
  turn.first_token_ms = wire.first_token_s
                            ? 1000 * *wire.first_token_s
                            : std::clamp(turn.total_ms - writing_ms, turn.total_ms / 100, turn.total_ms);
  // The log's last line, which says why a server died, can quote the model too.
  if (!quotes && arm.cause.exit) {
    const ServerFailure failure = failure_without_log_by(arm.cause);
    arm.detail = failure.detail;
    arm.cause = failure.cause;
  }
  if (arm.has_crashed()) turn.problem = "the server " + arm.detail;
  if (!turn.problem.empty())
    turn.ending = TurnEnding::error;
  else if (recorded.kind != TurnKind::recorded || reply.hit_limit() || turn.reply_tokens >= reply_limit(body))
    turn.ending = TurnEnding::cut;
  else
    judge_calls(turn, reply, body);
  if (turn.ending != TurnEnding::error && reads_reply)
    turn.flaws = flaws_of_reply(arm, wire, body.contains("tools"), text);
  const bool may_be_shown = !turn.problem.empty() || !turn.flaws.empty() ||
                            (reads_reply && turn.ending != TurnEnding::call && body.contains("tools"));
  if (quotes && changes.is_judged && may_be_shown) {
    Json shown = body;
    take_keys(shown);
    turn.evidence =
        context.keep_evidence(arm, fmt::format("turn-{}", number), {route, {to_text(shown), wire.raw}});
  }
  return turn;
}

}  // namespace bracket
