// What a grammar, tools, samplers and several streams cost, each against plain decoding on the same server.
// So the host's noise cancels, and a few seconds are enough.
#include "base/json.hpp"
#include "data/store/stored_as.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"
#include "harness/end_tokens.hpp"
#include "harness/exchange.hpp"
#include "harness/reply_format.hpp"
#include "llama/client/request_body.hpp"
#include "llama/requests/api_request.hpp"

namespace bracket {
namespace {

BRACKET_NAMED_ENUM(Feature, grammar, tools, samplers, streams);

constexpr int k_pairs = 3;
constexpr int k_most_streams = 8;

// Of a token, in the quickest of the requests.
struct TokenTimes {
  double plain_ms = 0;
  double with_ms = 0;
  int streams = 1;

  double ratio() const { return with_ms / plain_ms; }
  // The ratio also rises where only plain decoding has become faster.
  bool is_worse_than(const TokenTimes& other) const {
    return ratio() > 1.5 * other.ratio() && with_ms > 1.2 * other.with_ms;
  }
};
BRACKET_FIELDS(TokenTimes, plain_ms, with_ms, streams)

// A very fast model needs more for a steady figure.
int reply_tokens(const Pace& pace) {
  constexpr double k_least_s = 0.05;
  return static_cast<int>(std::clamp(k_least_s / std::max(pace.decode_s, 1e-6), 16.0, 128.0));
}

class Stopwatch {
 public:
  Stopwatch(const CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_tokens(reply_tokens(context.view().server(context.view().baseline())->pace)) {}

  Facts time(Feature feature) {
    const int streams =
        feature == Feature::streams ? std::min(m_arm.props.slots.value_or(1), k_most_streams) : 1;
    if (feature == Feature::streams && streams < 2) return {not_testable("the server has one slot")};
    try {
      if (m_end_tokens.empty()) m_end_tokens = find_end_tokens(m_arm);
      TokenTimes times{HUGE_VAL, HUGE_VAL, streams};
      const Tries first = tries_named(m_context.tries(m_context.view().baseline()), name_of(feature));
      // Noise only ever adds time, so a side that seems worse gets more pairs.
      const auto seems_worse = [&] {
        return !first.empty() && first[0]->problem.outcome == Outcome::pass &&
               times.is_worse_than(first[0]->get<TokenTimes>());
      };
      for (int pair = 0; pair < k_pairs || (pair < 3 * k_pairs && seems_worse()); ++pair) {
        times.plain_ms = std::min(times.plain_ms, token_ms({request_with(std::nullopt, 0)}));
        std::vector<ChatRequest> requests(static_cast<std::size_t>(streams));
        for (std::size_t i = 0; i < requests.size(); ++i) requests[i] = request_with(feature, i);
        times.with_ms = std::min(times.with_ms, token_ms(requests));
      }
      return {.values = times};
    } catch (const RunError& error) {
      return {not_testable(error.what())};
    }
  }

 private:
  // A grammar whose end is banned can abort a server, so ours has no end, and a call may end its reply.
  ChatRequest request_with(std::optional<Feature> feature, std::size_t stream) const {
    constexpr const char* k_tool =
        R"({"type": "function", "function": {"name": "save", "description": "Saves a note.",
        "parameters": {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}}})";
    constexpr const char* k_endless_json = R"(root ::= "[" rest
rest ::= "{\"town\": \"" [A-Za-z ]{3,24} "\", \"people\": " [1-9] [0-9]{2,6} "}, " rest)";
    const std::string question = feature == Feature::grammar
                                     ? "List {} towns and their populations as JSON."
                                     : "Describe {} towns at length, in your own words.";
    ChatRequest request{
        .messages = {{"user",
                      fmt::format(fmt::runtime(question),
                                  20 + stream + 10 * static_cast<std::size_t>(m_context.try_number()))}},
        .max_tokens = m_tokens,
        .seed = 1,
        .ignore_eos = feature != Feature::grammar && feature != Feature::tools,
        .thinking = false};
    if (request.ignore_eos) request.banned_tokens = m_end_tokens;
    if (feature == Feature::grammar) request.grammar = behind_opening(answer_opening(m_arm), k_endless_json);
    if (feature == Feature::tools) request.tools = {{"save", "{}", k_tool}};
    request.body = request_body(m_arm.endpoint(), request);
    if (feature != Feature::samplers)
      request.body = patched(request.body, R"({"samplers": ["top_k"], "top_k": 1, "mirostat": 0})");
    return request;
  }

  // Streams that are not batched each look quick to the server, so they are timed from the first token of any
  // to the last of all.
  double token_ms(const std::vector<ChatRequest>& requests) const {
    constexpr int k_fewest_tokens = 8;
    const double limit_s =
        prefill_limit_s(m_arm, 400 * k_most_streams) + 10 * k_most_streams * m_arm.pace.decode(m_tokens, 0);
    const auto replies = Client{m_arm}.chat_at_once(requests, {limit_s, limit_s});
    double first_s = HUGE_VAL;
    double last_s = 0;
    for (const Reply& it : replies) {
      if (!it.ok()) throw RunError("a request failed: " + it.error);
      if (!it.timings || it.timings->predicted_n < k_fewest_tokens || it.timings->predicted_ms <= 0)
        throw RunError("the reply is too short to time");
      // A parser may hold the first tokens back.
      first_s = std::min(
          {first_s, it.first_token_s.value_or(it.total_s), it.total_s - it.timings->predicted_ms / 1000});
      last_s = std::max(last_s, it.total_s);
    }
    return 1000 * (last_s - first_s) / (replies[0].timings.value_or(Timings()).predicted_n - 1);
  }

  const CheckContext& m_context;
  Arm& m_arm;
  int m_tokens;
  std::vector<int> m_end_tokens;
};

Cases overhead_cases(const Known& known) {
  return mapped(names(Feature()), [&](const std::string& name) {
    const Feature feature = from_name<Feature>(name).value();
    const double request_s = known.pace.prefill(feature == Feature::tools ? 120 : 30) +
                             known.pace.decode(reply_tokens(known.pace), 0);
    return Case{.name = name,
                .run = [feature](Attempt& it) { return it.shared<Stopwatch>().time(feature); },
                .cost_s = 2 * k_pairs * request_s,
                .is_optional = feature == Feature::streams && known.arm != nullptr &&
                               known.arm->props.slots.value_or(1) < 2};
  });
}

std::string with_what(const std::string& name, const TokenTimes& times) {
  return name == "streams"    ? fmt::format("{} streams at once", times.streams)
         : name == "grammar"  ? "a grammar"
         : name == "samplers" ? "your samplers"
                              : name;
}

Rulings rule_overhead(const Comparison& comparison, const CasePair& pair) {
  if (pair.before[0]->has_failed() || pair.after[0]->has_failed()) return works_or_fails(comparison, pair);
  const auto& before = pair.before[0]->get<TokenTimes>();
  const auto& after = pair.after[0]->get<TokenTimes>();
  if (before.streams != after.streams) return {{.detail = "the sides have different numbers of slots"}};
  const std::string what = with_what(pair.name, after);
  std::string detail =
      fmt::format("with {}, a token takes {:.1f} times as long as without", what, after.ratio());
  if (comparison.compares())
    detail += fmt::format(", against {:.1f} on {}", before.ratio(), comparison.baseline());
  return {{.change = comparison.change_of(true, !after.is_worse_than(before)),
           .detail = detail,
           .harm = Harm::wait,
           .cause =
               fmt::format("decoding with {} is {:.1f} times slower", what, after.ratio() / before.ratio())}};
}

struct OverheadRow : TokenTimes {
  std::string model;
  std::string side;
  std::string name;
};
BRACKET_FIELDS(OverheadRow, model, side, (name, "case"), streams, plain_ms, with_ms)

void add_overhead_rows(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    for (const Try* it : assessment.tries(side.label, assessment.check)) {
      if (it->problem.outcome == Outcome::pass)
        assessment.report.add_row(OverheadRow{it->get<TokenTimes>(), assessment.model, side.label, it->name});
    }
  }
}

Section present_overhead(const Report& report) {
  const auto& rows = report.rows<OverheadRow>();
  Section section{.fields = {json_field("overhead", rows)}};
  Table table{.title = "The time of a token, against plain decoding",
              .columns = {{"model"}, {"side"}, {"with"}, {"ms", true}, {"plain, ms", true}, {"ratio", true}},
              .is_detail = true};
  for (const OverheadRow& it : rows) {
    table.rows.push_back({{it.model},
                          {it.side},
                          {with_what(it.name, it)},
                          {fmt::format("{:.2f}", it.with_ms)},
                          {fmt::format("{:.2f}", it.plain_ms)},
                          {fmt::format("{:.2f}", it.ratio())}});
    section.measure({it.model, it.side, it.name}, "overhead", Unit::ratio, it.ratio());
  }
  if (!rows.empty()) section.tables.push_back(std::move(table));
  return section;
}

}  // namespace

Check overhead_check() {
  return {.name = "overhead",
          .runs = ByDefault::when_comparing,
          .question = Question::speed,
          .stored = {values_of<TokenTimes>()},
          .cases = overhead_cases,
          .compare = [](const Comparison& it) { return each_case(it, rule_overhead); },
          .assess = add_overhead_rows,
          .present = present_overhead};
}

}  // namespace bracket
