#include "checks/speed/speed.hpp"
#include "harness/prompt_settings.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;
using doctest::Approx;

namespace {

// After one request on old and one on new, each given as its milliseconds of prefill. 0 is one that failed.
bool asks_new_again(double on_old_ms, double on_new_ms) {
  const Workload workload = speed_workload({1000, 10, 0});
  Run run;
  run.manifest.plan = default_plan();
  for (const int launch : {0, 1}) {
    const double prompt_ms = launch == 0 ? on_old_ms : on_new_ms;
    add_record(run, Launch{.id = launch, .side = launch == 0 ? "old" : "new", .model = "m", .group = launch});
    add_record(run, Sample{.launch = launch,
                           .workload = workload,
                           .validity = prompt_ms > 0 ? Validity::valid : Validity::failed,
                           .prompt_n = 1000,
                           .prompt_ms = prompt_ms,
                           .predicted_n = 10,
                           .predicted_ms = 200,
                           .first_token_ms = prompt_ms,
                           .last_token_ms = prompt_ms + 180});
  }
  return wants_another_request(run, 1, workload);
}

}  // namespace

TEST_CASE("a lone request is sent again when it is slow or has failed, and only then") {
  CHECK_FALSE(asks_new_again(1000, 1020));
  CHECK_FALSE(asks_new_again(1000, 700));
  CHECK(asks_new_again(1000, 1200));
  CHECK(asks_new_again(1000, 0));
}

TEST_CASE("a long prompt's progress gives a rate for each stretch of it") {
  Sample fill{.workload = speed_workload({8192, 10, 0}), .prompt_tokens = 8192};
  for (int tokens = 512; tokens <= 8192; tokens += 512) {
    fill.prompt_ms += tokens <= 4096 ? 512 : 1024;
    fill.progress.push_back({tokens, fill.prompt_ms});
  }
  const std::vector<double> rates = rates_between(fill, depth_edges(fill));
  REQUIRE(rates.size() > 2);
  CHECK(rates.front() == Approx(1000));
  CHECK(rates.back() == Approx(500));
  fill.progress.resize(1);
  CHECK(depth_edges(fill).empty());
}
