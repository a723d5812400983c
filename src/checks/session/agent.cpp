// A built-in coding session, replayed and judged as a recorded one is.
#include "base/units.hpp"
#include "checks/session/coding_session.hpp"
#include "checks/session/session.hpp"
#include "data/store/stored_as.hpp"
#include "harness/budget.hpp"
#include "harness/exchange.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

constexpr const char* k_agent = "agent";
constexpr const char* k_coding = "coding";
constexpr int k_whole_tokens = 16'000;

// The edit has a quarter of the conversation read again.
double pass_cost_s(const Pace& pace, int tokens) {
  return 1.25 * pace.prefill(tokens) + (5 + tokens / 500.0) * (pace.prompt_s + pace.decode(2, tokens)) +
         pace.decode(60, tokens);
}

// As long as the baseline's context and the budget allow.
int session_tokens(const RunView& view) {
  const ServerInfo& info = *view.server(view.baseline());
  const double allowed_s =
      side_share_s(view.plan(), view.check_plan().given && !view.check_plan().needs.timed_arms ? 0.3 : 0.035);
  int tokens = info.context > 0 ? std::min(k_whole_tokens, info.context * 7 / 10) : k_whole_tokens;
  while (tokens > 1000 && pass_cost_s(info.pace, tokens) > allowed_s) tokens -= tokens / 8;
  return tokens;
}

// A tokenizer may take a byte of code for a token, or four.
int session_bytes(const CheckContext& context, Arm& arm) {
  const std::string sample(shipped_texts().at("code"));
  const auto tokens = static_cast<double>(
      std::max<std::size_t>(Client{arm, Phase::sizing}.tokenize(sample, false).size(), 1));
  const double bytes = session_tokens(context.view()) * static_cast<double>(sample.size()) / tokens;
  return static_cast<int>(std::min<double>(bytes, k_whole_coding_session_bytes));
}

Facts play_coding_session(Attempt& attempt) {
  CheckContext& context = attempt.context;
  const RunView view = context.view();
  const SessionPass* reference = pass_of(context.tries(view.baseline()), k_coding);
  const int tokens = session_tokens(view);
  if (const int room = attempt.arm.props.context; room > 0 && room < tokens * 5 / 4)
    return {not_testable("this side's context is shorter")};
  int bytes = reference != nullptr ? reference->built_in_bytes : 0;
  try {
    if (reference == nullptr) bytes = session_bytes(context, attempt.arm);
  } catch (const ApiError& error) {
    return {not_testable(error.what())};
  }
  if (bytes < k_least_coding_session_bytes)
    return {not_testable(fmt::format(
        "a session needs a context of about {} tokens, and time to read them",
        format_tokens((tokens * 10 / 7 * k_least_coding_session_bytes / std::max(bytes, 1) / 1024 + 1) *
                      1024)))};
  const RecordedSession session = coding_session(bytes);
  // A side that has lost its cache would take many times as long, and shows that in a few turns.
  const double most_s = 10 + 3 * pass_cost_s(view.server(view.baseline())->pace, tokens);
  SessionPass pass = pass_for_cases(
      context, attempt.arm,
      {k_coding, session,
       static_cast<int>((reference != nullptr ? reference->turns.size() : session.turns.size())), most_s});
  pass.built_in_bytes = bytes;
  return {.values = std::move(pass)};
}

Cases agent_cases(const Known& known) {
  Cases cases = cases_of_session(k_coding, play_coding_session);
  cases.push_back({.name = session_case(k_coding, SessionFault::wait), .helpers = {cases[0].name}});
  if (known.view) cases[0].cost_s = pass_cost_s(known.pace, session_tokens(*known.view));
  return cases;
}

struct AgentTurn {
  int number = 0;
  TurnKind kind = TurnKind::step;
  std::optional<int> prompt_tokens;
  std::optional<int> cached_tokens;
  double first_token_ms = 0;
};
BRACKET_FIELDS(AgentTurn, number, kind, prompt_tokens, cached_tokens, first_token_ms)

struct AgentRow {
  std::string model;
  std::string side;
  std::optional<double> reread_pct;
  TurnEnding last_reply = TurnEnding::text;
  std::vector<AgentTurn> turns;
};
BRACKET_FIELDS(AgentRow, model, side, reread_pct, last_reply, turns)

// Of what the server has had before, in the turns that only add to the conversation.
std::optional<double> reread_pct(const SessionPass& pass) {
  double known = 0;
  double reread = 0;
  int last = 0;
  for (const ReplayedTurn& it : pass.turns) {
    if (it.kind == TurnKind::aside || !it.prompt_tokens || !it.cached_tokens) continue;
    const int before = std::exchange(last, *it.prompt_tokens);
    if (it.kind == TurnKind::edit) continue;
    known += before;
    reread += std::max(before - *it.cached_tokens, 0);
  }
  return known > 0 ? std::optional(100 * reread / known) : std::nullopt;
}

void assess_agent(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    const SessionPass* pass = pass_of(assessment.tries(side.label, k_agent), k_coding);
    if (pass == nullptr || pass->turns.empty()) continue;
    const auto turns = mapped(pass->turns, [](const ReplayedTurn& it) {
      return AgentTurn{it.number, it.kind, it.prompt_tokens, it.cached_tokens, it.first_token_ms};
    });
    assessment.report.add_row(
        AgentRow{assessment.model, side.label, reread_pct(*pass), pass->turns.back().ending, turns});
  }
}

Table turns_table(const std::vector<const AgentRow*>& sides) {
  Table table{.columns = {{"turn", true}, {""}, {"tokens", true}}, .is_detail = true};
  Strings summaries;
  for (const AgentRow* it : sides) {
    append(table.columns, {{it->side + " reads", true}, {"and waits, ms", true}});
    summaries.push_back(
        fmt::format("{} reads {} of the history again and waits {:.0f} ms a turn", it->side,
                    it->reread_pct ? fmt::format("{:.0f}%", *it->reread_pct) : "an unknown share",
                    median(mapped(it->turns, &AgentTurn::first_token_ms))));
  }
  const auto& turns = sides[0]->turns;
  table.title = fmt::format("{}: over {} of a coding agent, {}", sides[0]->model,
                            counted(std::ssize(turns), "turn"), join(summaries, "; "));
  for (std::size_t i = 0; i < turns.size(); ++i) {
    const char* note = turns[i].kind == TurnKind::aside  ? "side request"
                       : turns[i].kind == TurnKind::edit ? "history edited"
                                                         : "";
    auto& row = table.rows.emplace_back(std::vector<Phrase>{
        {std::to_string(turns[i].number)}, {note}, {std::to_string(turns[i].prompt_tokens.value_or(0))}});
    for (const AgentRow* it : sides) {
      const AgentTurn own = i < it->turns.size() ? it->turns[i] : AgentTurn();
      append(row,
             {{own.cached_tokens ? std::to_string(own.prompt_tokens.value_or(0) - *own.cached_tokens) : "-"},
              {own.number > 0 ? fmt::format("{:.0f}", own.first_token_ms) : "-"}});
    }
  }
  return table;
}

Section present_agent(const Report& report) {
  const auto& rows = report.rows<AgentRow>();
  Section section{.fields = {json_field(k_agent, rows)}};
  for (const auto& sides : grouped(rows, &AgentRow::model)) {
    section.tables.push_back(turns_table(sides));
    section.tables.back().keeps_title = !report.is_roster() && sides.size() <= 2;
  }
  for (const AgentRow& it : rows) {
    section.measure({it.model, it.side}, "agent_reread", Unit::percent, it.reread_pct);
    section.measure({it.model, it.side}, "agent_wait", Unit::ms,
                    median(mapped(it.turns, &AgentTurn::first_token_ms)));
  }
  return section;
}

}  // namespace

Check agent_check() {
  return {.name = k_agent,
          .runs = ByDefault::when_comparing,
          .subject = "a coding agent's session",
          .stored = {stored_passes()},
          .cases = agent_cases,
          .compare = compare_sessions,
          .assess = assess_agent,
          .present = present_agent};
}

}  // namespace bracket
