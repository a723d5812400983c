#include "checks/all_checks.hpp"
#include "judge/retries.hpp"
#include "judge/suspects.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

namespace {

// Launch 0 is where new first failed. Launches 1 and 2 are the fresh servers of new and old.
struct Retried {
  Retried() {
    run.manifest.plan = {.sides = {{.label = "old"}, {.label = "new"}}, .models = {{.label = "m"}}};
    for (const char* side : {"new", "new", "old", "new"})
      add_record(run, Launch{.id = static_cast<int>(run.launches.size()), .side = side, .model = "m"});
  }

  static CaseResult suspect(const std::string& name, int launch = 0) {
    CaseResult result{.model = "m",
                      .side = "new",
                      .check = "api",
                      .name = name,
                      .change = Change::regressed,
                      .blocks = true};
    result.failure.emplace().launch = launch;
    return result;
  }

  void retry(const std::string& name, int launch, Tally tally, double cost_s = 0) {
    for (int i = 0; i < tally.tries; ++i) {
      Try made{.launch = launch,
               .check = "api",
               .name = name,
               .problem = problem_of(i < tally.hits ? "wrong" : ""),
               .is_retry = true};
      made.cost_s = cost_s;
      add_record(run, made);
    }
  }

  void add(const std::string& name, Tally on_new, Tally on_old, double cost_s = 0) {
    suspects.push_back(suspect(name));
    retry(name, 1, on_new, cost_s);
    retry(name, 2, on_old);
  }

  Strings due_on_new(bool has_time) const {
    const Launch next{.purpose = Purpose::confirm, .side = "new", .model = "m"};
    return mapped(due_suspects(all_checks(), run, suspects, next, has_time).cases, &CaseResult::name);
  }

  Change change(std::size_t place) const { return weigh_retries(run, suspects.at(place), suspects).change; }

  Run run;
  std::vector<CaseResult> suspects;
};

}  // namespace

TEST_CASE_FIXTURE(Retried, "suspects that turn up later do not take back a regression that is proven") {
  add("first", {4, 4}, {0, 4});
  const auto outcome_beside = [&](const CaseResult& other) {
    return outcome_of(count_retries(run, suspects[0], {suspects[0], other}).repeats);
  };
  CHECK(outcome_beside(suspect("later", 3)) == Repeated::only_on_new);
  CHECK(outcome_beside(suspect("as-early", 0)) == Repeated::unclear);
}

TEST_CASE_FIXTURE(Retried, "three quick cases prove a build that fails them all") {
  for (const char* name : {"a", "b", "c", "d"}) add(name, {1, 1}, {});
  CHECK(due_on_new(true) == Strings{"a", "b", "c"});
  for (const char* name : {"a", "b", "c"}) retry(name, 1, {4, 4});
  CHECK(due_on_new(true) == Strings{"d"});
  CHECK(due_on_new(false).empty());
}

TEST_CASE_FIXTURE(Retried, "of slow cases that always fail, the quickest is proven first") {
  add("slow", {1, 1}, {}, 4);
  add("quicker", {1, 1}, {}, 1);
  CHECK(due_on_new(false) == Strings{"quicker"});
  retry("quicker", 1, {0, 1});
  CHECK(due_on_new(false) == Strings{"slow", "quicker"});
}

TEST_CASE_FIXTURE(Retried, "rare failures of several cases are counted together") {
  add("a", {4, 60}, {0, 60});
  add("always", {6, 6}, {0, 6});
  add("b", {3, 60}, {0, 60});
  CHECK(change(0) == Change::inconclusive);
  add("c", {4, 60}, {0, 60});
  CHECK(change(0) == Change::regressed);
  CHECK_HAS(weigh_retries(run, suspects[0], suspects).detail, "11 of 180 times together, against 0 of 180");
  add("on-both", {3, 60}, {4, 60});
  CHECK(change(0) == Change::inconclusive);
}
