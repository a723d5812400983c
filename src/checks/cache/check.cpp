#include <cmath>

#include "data/store/stored_as.hpp"
#include "harness/assessment.hpp"
#include "harness/exchange.hpp"
#include "harness/filler.hpp"

namespace bracket {
namespace {

constexpr const char* k_cache = "cache";
constexpr const char* k_next_turn = "next-turn";
constexpr const char* k_after_another = "after-another-request";

// Each try is one turn of the conversation.
struct CacheTurn {
  int known_tokens = 0;  // of the turn before, which begin this prompt too
  int reread_tokens = 0;
  double first_token_ms = 0;
};
BRACKET_FIELDS(CacheTurn, known_tokens, reread_tokens, first_token_ms)

// Long enough that going back to a checkpoint, as a recurrent model must, is not all of it.
constexpr int k_opening_tokens = 1400;
constexpr int k_turn_tokens = 100;
constexpr std::size_t k_turns = 6;

// The server picks a slot by what each holds and by when it was last used, and some builds look in their
// prompt cache only from a slot that is not empty. So every side starts with the same in its slots, whatever
// it was sent before.
void reset_slots(Arm& arm) {
  const int slots = arm.props.slots.value_or(0);
  for (int slot = 0; slots > 1 && slot < slots && arm.is_up(); ++slot)
    Client{arm, Phase::warm_up}.chat({.messages = {{"user", "Hello"}}, .max_tokens = 2, .slot = slot}, 100);
}

class Conversation {
 public:
  Conversation(const CheckContext& context, Arm& arm) : m_arm(arm), m_filler(context, arm) {
    reset_slots(arm);
    m_request.messages = {{"user", m_filler.text("cache", m_filler.at_most(k_opening_tokens, 0.35)) +
                                       "\n\nGo through the files that these notes name."}};
  }

  Facts next_turn() {
    const Reply reply = Client{m_arm}.chat(m_request, std::max(m_known + m_addition, k_opening_tokens));
    if ((m_problem = problem_in(reply))) return {.problem = m_problem, .is_last = true};
    const int added = *reply.prompt_tokens - m_known;
    const CacheTurn turn{m_known, std::clamp(reply.timings->prompt_n - added, 0, m_known),
                         1000 * reply.first_token_s.value_or(reply.total_s)};
    m_known += added;
    const std::size_t number = m_request.messages.size() / 2;
    append(m_request.messages,
           {{"assistant", fmt::format("I will read file {}.", number + 1)},
            {"user", "It holds this:\n" + m_filler.text(fmt::format("file {}", number), m_addition)}});
    return {.values = turn};
  }

  Facts turn_after_another_request() {
    if (m_problem) return {not_testable(m_problem.received)};
    Client{m_arm}.chat(
        {.messages = {{"user", m_filler.text("aside", 2 * m_addition)}}, .cache_prompt = std::nullopt},
        2 * m_addition);
    return next_turn();
  }

 private:
  Problem problem_in(const Reply& reply) const {
    if (!reply.ok()) return problem_of(reply.error);
    if (reply.prompt_tokens.value_or(m_known) < m_known)
      return problem_of(fmt::format("usage.prompt_tokens fell from {} to {} as the conversation grew",
                                    m_known, reply.prompt_tokens.value_or(0)));
    return problem_of(reply.timings && reply.prompt_tokens ? "" : "the reply does not count its tokens");
  }

  Arm& m_arm;
  Filler m_filler;
  int m_addition = m_filler.at_most(k_turn_tokens, 0.03);
  // Whether the prompt is cached is the server's own setting, and the very thing to test.
  ChatRequest m_request{.max_tokens = 4, .cache_prompt = std::nullopt, .greedy = true};
  int m_known = 0;
  Problem m_problem;
};

// They are one conversation, and a failure of any turn counts against the first.
Cases cache_cases(const Known& known) {
  return {{.name = k_next_turn,
           .run = [](Attempt& it) { return it.shared<Conversation>().next_turn(); },
           .cost_s = known.pace.prefill(2500) + known.pace.decode(25, 2000),
           .tries = std::vector(k_turns, Variant::streamed),
           .is_always_run = true},
          {.name = k_after_another,
           .run = [](Attempt& it) { return it.shared<Conversation>().turn_after_another_request(); },
           .cost_s = known.pace.prefill(500) + known.pace.decode(5, 2000),
           .tries = {Variant::streamed},
           .is_always_run = true}};
}

// The share of the conversation that these turns have read again. The first has nothing to read again.
std::optional<double> share_reread(const Tries& turns) {
  double known = 0;
  double reread = 0;
  for (const Try* it : turns) {
    known += it->has_failed() ? 0 : it->get<CacheTurn>().known_tokens;
    reread += it->get<CacheTurn>().reread_tokens;
  }
  return known > 0 ? std::optional(reread / known) : std::nullopt;
}

Change change_of(const Comparison& comparison, const std::string& name, double before, double after) {
  constexpr double k_all_of_it = 0.9;
  constexpr double k_notable = 0.25;
  const bool is_whole = after >= k_all_of_it;
  // Only some servers keep a conversation that another has displaced, so alone that is no fault.
  if (!comparison.compares())
    return !is_whole ? Change::pass : name == k_next_turn ? Change::fail : Change::not_testable;
  if (std::abs(after - before) < k_notable) return is_whole ? Change::both_fail : Change::both_pass;
  return is_whole ? Change::regressed : before >= k_all_of_it ? Change::fixed : Change::changed;
}

Rulings rule_turns(const Comparison& comparison, const CasePair& pair) {
  const Try* old_failure = first_failed(comparison.before);
  const Try* new_failure = first_failed(comparison.after);
  const auto before = share_reread(pair.before);
  const auto after = share_reread(pair.after);
  if (new_failure != nullptr && old_failure == nullptr && pair.name == k_next_turn)
    return {{Change::regressed, "a turn failed: " + new_failure->problem.received}};
  if (!before || !after) {
    const Try* failed = new_failure != nullptr ? new_failure : old_failure;
    return failed == nullptr ? Rulings() : Rulings{{Change::not_testable, failed->problem.received}};
  }
  std::string detail =
      fmt::format("{} reads {:.0f}% of the conversation again", comparison.side, 100 * *after);
  if (comparison.compares()) detail += fmt::format(", and {} {:.0f}%", comparison.baseline(), 100 * *before);
  return {{.change = change_of(comparison, pair.name, *before, *after),
           .detail = detail,
           .harm = Harm::wait,
           .cause = "the whole conversation is read again"}};
}

// A turn from the second on, as `-o json` has it.
struct TurnRow : CacheTurn {
  int launch = 0;
  bool follows_another = false;
  std::string problem;
  double cost_s = 0;
};
BRACKET_FIELDS(TurnRow, launch, follows_another, known_tokens, reread_tokens, first_token_ms, problem, cost_s)

struct CacheRow {
  std::string model;
  std::string side;
  std::vector<TurnRow> turns;
};
BRACKET_FIELDS(CacheRow, model, side, turns)

void add_cache_rows(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    CacheRow row{assessment.model, side.label};
    for (const Try* it : assessment.tries(side.label, k_cache)) {
      if (it->get<CacheTurn>().known_tokens > 0 && !it->has_failed())
        row.turns.push_back({it->get<CacheTurn>(), it->launch, it->name == k_after_another, "", it->cost_s});
    }
    if (!row.turns.empty()) assessment.report.add_row(std::move(row));
  }
}

Section present_cache(const Report& report) {
  Section section{.fields = {json_field(k_cache, report.rows<CacheRow>())}};
  Table table{.title = "The cache check, turn by turn",
              .columns = {{"model"}, {"side"}, {"tokens read again"}, {"ms to the first token"}},
              .is_detail = true};
  for (const auto& [model, side, turns] : report.rows<CacheRow>()) {
    const auto tokens = mapped(
        turns, [](const CacheTurn& it) { return fmt::format("{}/{}", it.reread_tokens, it.known_tokens); });
    const auto times =
        mapped(turns, [](const CacheTurn& it) { return fmt::format("{:.0f}", it.first_token_ms); });
    table.rows.push_back({{model}, {side}, {join(tokens, " ")}, {join(times, " ")}});
  }
  if (!table.rows.empty()) section.tables.push_back(std::move(table));
  return section;
}

}  // namespace

// Holds an agent-like conversation with each side once, and sees how much of it is read again.
Check cache_check() {
  return {.name = k_cache,
          .runs = ByDefault::when_comparing,
          .subject = "the prompt cache",
          .stored = {values_of<CacheTurn>()},
          .cases = cache_cases,
          .compare = [](const Comparison& it) { return each_case(it, rule_turns); },
          .assess = add_cache_rows,
          .present = present_cache};
}

}  // namespace bracket
