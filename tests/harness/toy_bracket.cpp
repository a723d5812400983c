// llama-bracket with four more checks, which no file under src/ knows of.

#include "checks/all_checks.hpp"
#include "cli/cli.hpp"
#include "data/store/stored_as.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"
#include "harness/exchange.hpp"

namespace bracket {
namespace {

constexpr Option k_least_greeting{"least-greeting", "N", "Fail a side whose greeting has fewer tokens"};

struct ToySettings {
  int least_tokens = 1;
};
BRACKET_FIELDS(ToySettings, least_tokens)

struct Greeting {
  int tokens = 0;
};
BRACKET_FIELDS(Greeting, tokens)

struct GreetingRow {
  std::string model;
  std::string side;
  int tokens = 0;
};
BRACKET_FIELDS(GreetingRow, model, side, tokens)

void configure_toy(Settings& settings, CheckPlan& plan) {
  plan.settings.edit<ToySettings>() = {settings[k_least_greeting].count(1, 1000).value_or(1)};
}

Facts greet(Attempt& attempt) {
  const Reply reply =
      Client{attempt.arm}.chat({.messages = {{"user", "Hello"}}, .max_tokens = 24, .seed = 1}, 10);
  return {.values = Greeting{reply.timings.value_or(Timings()).predicted_n}};
}

Rulings rule_greeting(const Comparison& comparison, const CasePair& pair) {
  const int least = comparison.settings<ToySettings>().least_tokens;
  const int tokens = pair.after[0]->get<Greeting>().tokens;
  return {{tokens < least ? Change::fail : Change::pass,
           fmt::format("{} tokens, against a limit of {}", tokens, least)}};
}

void assess_toy(const Assessment& assessment) {
  for (const auto& side : assessment.judged_sides()) {
    for (const Try* it : assessment.tries(side, "toy"))
      assessment.report.add_row(GreetingRow{assessment.model, side, it->get<Greeting>().tokens});
  }
}

Section present_toy(const Report& report) {
  Section section{.fields = {json_field("toy", report.rows<GreetingRow>())}};
  for (const auto& [model, side, tokens] : report.rows<GreetingRow>()) {
    section.tables.push_back({fmt::format("{} greets in {} tokens", side, tokens)});
    section.measure({model, side}, "greeting", Unit::tokens, tokens);
  }
  return section;
}

Check toy_check() {
  return {.name = "toy",
          .runs = ByDefault::never,
          .options = {k_least_greeting},
          .configure = configure_toy,
          .stored = {values_of<Greeting>(), settings_named<ToySettings>("toy")},
          .cases =
              [](const Known& /*known*/) {
                return Cases{{"greeting", greet}};
              },
          .compare = [](const Comparison& it) { return each_case(it, rule_greeting); },
          .assess = assess_toy,
          .present = present_toy};
}

// How many exchanges of each phase the checks before this one have reported.
struct PhaseCounts {
  int connect = 0;
  int preflight = 0;
  int warm_up = 0;
  int sizing = 0;
  int timed = 0;
  int traffic = 0;
  int test_case = 0;
};
BRACKET_FIELDS(PhaseCounts, connect, preflight, warm_up, sizing, timed, traffic, test_case)

Facts count_exchanges(Attempt& attempt) {
  using enum Phase;
  auto& seen = attempt.arm.exchanges;
  return {.values = PhaseCounts{seen[connect], seen[preflight], seen[warm_up], seen[sizing], seen[timed],
                                seen[traffic], seen[test_case]}};
}

// A short reply fails it, and no retry can test it.
Check once_check() {
  const auto cases = [](const Known& /*known*/) {
    return Cases{{"only-once", [](Attempt& it) {
                    if (it.context.try_number() > 0) return Facts{not_testable("it cannot be repeated")};
                    return Facts{
                        problem_of(std::any_cast<Greeting>(greet(it).values).tokens < 20 ? "too short" : "")};
                  }}};
  };
  return {.name = "once", .runs = ByDefault::never, .cases = cases};
}

Check counts_check() {
  return {.name = "counts",
          .runs = ByDefault::never,
          .stored = {values_of<PhaseCounts>()},
          .cases = [](const Known& /*known*/) {
            return Cases{{"phases", count_exchanges}};
          }};
}

}  // namespace

Check documented_check();

}  // namespace bracket

int main(int argc, char** argv) {
  using namespace bracket;
  std::vector<Check> checks = all_checks().all();
  append(checks, {toy_check(), once_check(), counts_check()});
  // A reader may have pasted it into src/.
  if (!has(all_checks().names(), documented_check().name)) checks.push_back(documented_check());
  return run_cli(CheckList(checks), {argv + 1, argv + argc});
}
