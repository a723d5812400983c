#include "judge/retries.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

TEST_CASE("suspects that turn up later do not take back a regression that is proven") {
  Run run;
  run.manifest.plan = {.sides = {{.label = "old"}, {.label = "new"}}, .models = {{.label = "m"}}};
  for (const char* side : {"new", "new", "old", "new"})
    add_record(run, Launch{.id = static_cast<int>(run.launches.size()), .side = side, .model = "m"});
  for (int i = 0; i < 4; ++i) {
    add_record(
        run,
        Try{.launch = 1, .check = "api", .name = "first", .problem = problem_of("wrong"), .is_retry = true});
    add_record(run, Try{.launch = 2, .check = "api", .name = "first", .is_retry = true});
  }
  const auto suspect = [](const char* name, int launch) {
    CaseResult result{.model = "m", .side = "new", .check = "api", .name = name};
    result.failure.emplace().launch = launch;
    return result;
  };
  const auto outcome_beside = [&](const CaseResult& other) {
    return outcome_of(count_retries(run, suspect("first", 0), {suspect("first", 0), other}).repeats);
  };
  CHECK(outcome_beside(suspect("later", 3)) == Repeated::only_on_new);
  CHECK(outcome_beside(suspect("as-early", 0)) == Repeated::unclear);
}
