#include <cmath>

#include "data/store/stored_as.hpp"
#include "harness/assessment.hpp"
#include "harness/exchange.hpp"
#include "harness/filler.hpp"

namespace bracket {
namespace {

// One turn of the conversation.
struct CacheTurn {
  int launch = 0;
  bool follows_another = false;  // an unrelated request came between it and the turn before
  int known_tokens = 0;          // of the turn before, which begin this prompt too
  int reread_tokens = 0;
  double first_token_ms = 0;
  std::string problem;
  double cost_s = 0;
};
BRACKET_FIELDS(CacheTurn, launch, follows_another, known_tokens, reread_tokens, first_token_ms, problem,
               cost_s)

struct CacheResult {
  std::string model;
  std::string side;
  std::vector<CacheTurn> turns;  // from the second on
};
BRACKET_FIELDS(CacheResult, model, side, turns)

// Long enough that going back to a checkpoint, as a recurrent model must, is not all of it.
constexpr int k_opening_tokens = 1400;
constexpr int k_turn_tokens = 100;
constexpr int k_turns = 6;

// The server picks a slot by what each holds and by when it was last used, and some builds look in their
// prompt cache only from a slot that is not empty. So every side starts with the same in its slots, whatever
// it was sent before.
void reset_slots(Arm& arm) {
  const int slots = arm.props.slots.value_or(0);
  for (int slot = 0; slots > 1 && slot < slots && arm.is_up(); ++slot)
    Client{arm, Phase::warm_up}.chat({.messages = {{"user", "Hello"}}, .max_tokens = 2, .slot = slot}, 100);
}

void converse(CheckContext& context, Arm& arm) {
  context.begin_case(arm, "next-turn");
  reset_slots(arm);
  const Filler filler(context, arm);
  const int opening = filler.at_most(k_opening_tokens, 0.35);
  const int addition = filler.at_most(k_turn_tokens, 0.03);
  // Whether the prompt is cached is the server's own setting, and the very thing to test.
  ChatRequest request{.messages = {{"user", filler.text("cache", opening) +
                                                "\n\nGo through the files that these notes name."}},
                      .max_tokens = 4,
                      .cache_prompt = std::nullopt,
                      .greedy = true};
  int known = 0;
  for (int number = 0; number <= k_turns && arm.is_up(); ++number) {
    context.show(arm, fmt::format("turn {}", number + 1));
    const double start = context.clock();
    CacheTurn record{.launch = arm.launch, .follows_another = number == k_turns, .known_tokens = known};
    if (record.follows_another) {
      Client{arm}.chat(
          {.messages = {{"user", filler.text("aside", 2 * addition)}}, .cache_prompt = std::nullopt},
          2 * addition);
    }
    const Reply reply = Client{arm}.chat(request, opening + number * addition);
    if (reply.ok() && reply.prompt_tokens.value_or(known) < known) {
      record.problem = fmt::format("usage.prompt_tokens fell from {} to {} as the conversation grew", known,
                                   reply.prompt_tokens.value_or(0));
    } else if (reply.ok() && reply.timings && reply.prompt_tokens) {
      record.reread_tokens = std::clamp(reply.timings->prompt_n - (*reply.prompt_tokens - known), 0, known);
      record.first_token_ms = 1000 * reply.first_token_s.value_or(reply.total_s);
      known = *reply.prompt_tokens;
    } else {
      record.problem = reply.ok() ? "the reply does not count its tokens" : reply.error;
    }
    record.cost_s = context.clock() - start;
    context.record(record);
    if (!record.problem.empty()) return;
    request.messages.push_back({"assistant", fmt::format("I will read file {}.", number + 1)});
    request.messages.push_back(
        {"user", "It holds this:\n" + filler.text(fmt::format("file {}", number), addition)});
  }
}

void run_cache(CheckContext& context) {
  for (Arm& arm : context.arms) {
    if (context.is_due<CacheTurn>(arm)) converse(context, arm);
  }
}

constexpr double k_all_of_it = 0.9;
constexpr double k_notable = 0.25;

struct Rereading {
  double known = 0;
  double reread = 0;
  std::string problem;

  double share() const { return reread / known; }
  bool is_whole() const { return share() >= k_all_of_it; }
};

Rereading rereading_of(const Assessment& assessment, const std::string& side, bool follows_another) {
  Rereading sum;
  for (const CacheTurn* turn : assessment.records<CacheTurn>(side)) {
    if (!turn->problem.empty()) sum.problem = turn->problem;
    if (!turn->problem.empty() || turn->follows_another != follows_another) continue;
    sum.known += turn->known_tokens;
    sum.reread += turn->reread_tokens;
  }
  return sum;
}

Change change_of(const Rereading& before, const Rereading& after) {
  const double rise = after.share() - before.share();
  if (std::abs(rise) < k_notable) return after.is_whole() ? Change::both_fail : Change::both_pass;
  return after.is_whole() ? Change::regressed : before.is_whole() ? Change::fixed : Change::changed;
}

void assess_case(const Assessment& assessment, const std::string& side, bool follows_another) {
  const bool compares = assessment.compares();
  const Rereading before = rereading_of(assessment, assessment.baseline(), follows_another);
  const Rereading after = rereading_of(assessment, side, follows_another);
  CaseResult result = assessment.new_case(side, follows_another ? "after-another-request" : "next-turn");
  result.harm = after.problem.empty() ? Harm::wait : Harm::request;
  if (!after.problem.empty() && before.problem.empty() && before.known > 0 && !follows_another) {
    result.change = compares ? Change::regressed : Change::inconclusive;
    result.blocks = true;
    result.detail = "a turn failed: " + after.problem;
  } else if (before.known == 0 || after.known == 0) {
    result.detail = after.problem.empty() ? before.problem : after.problem;
    if (result.detail.empty()) return;  // a side that went down is reported as that
  } else {
    // Only some servers keep a conversation that another has displaced, so alone that is no fault.
    result.change = compares            ? change_of(before, after)
                    : !after.is_whole() ? Change::pass
                    : follows_another   ? Change::not_testable
                                        : Change::fail;
    result.detail = fmt::format("{} reads {:.0f}% of the conversation again", side, 100 * after.share());
    if (compares)
      result.detail += fmt::format(", and {} {:.0f}%", assessment.baseline(), 100 * before.share());
  }
  assessment.add(std::move(result));
}

void assess_cache(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    CacheResult result{assessment.model, side.label};
    for (const CacheTurn* turn : assessment.records<CacheTurn>(side.label)) {
      if (turn->known_tokens > 0 && turn->problem.empty()) result.turns.push_back(*turn);
    }
    if (!result.turns.empty()) assessment.report.add_row(std::move(result));
  }
  for (const auto& side : assessment.judged_sides()) {
    for (const bool follows_another : {false, true}) assess_case(assessment, side, follows_another);
  }
}

Section present_cache(const Report& report) {
  Section section{.fields = {json_field("cache", report.rows<CacheResult>())}};
  Table table{.title = "The cache check, turn by turn",
              .columns = {{"model"}, {"side"}, {"tokens read again"}, {"ms to the first token"}},
              .is_detail = true};
  for (const auto& [model, side, turns] : report.rows<CacheResult>()) {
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
  return {.name = "cache",
          .runs = ByDefault::when_comparing,
          .case_names =
              [](const CheckPlan& /*plan*/, const Inputs& /*inputs*/) {
                return plain_cases({"next-turn", "after-another-request"});
              },
          .stored = {.records = {record_named<CacheTurn>("cache_turn")}},
          .cost_s = [](const Run& /*run*/, const std::string& /*model*/,
                       const Pace& pace) { return pace.prefill(3000) + pace.decode(30, 2000); },
          .run = run_cache,
          .assess = assess_cache,
          .present = present_cache};
}

}  // namespace bracket
