#include "data/reason.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

TEST_CASE("the verdict is the worst of the reasons, and a void run is an error whatever was found") {
  Reasons reasons;
  CHECK(verdict_of(reasons) == Verdict::pass);
  for (const auto& [effect, verdict] : {std::pair(Effect::warning, Verdict::pass),
                                        {Effect::caveat, Verdict::pass},
                                        {Effect::inconclusive, Verdict::inconclusive},
                                        {Effect::error, Verdict::error},
                                        {Effect::regression, Verdict::regression},
                                        {Effect::inconclusive, Verdict::regression},
                                        {Effect::voids_run, Verdict::error}}) {
    reasons.push_back({"new", effect});
    CHECK(verdict_of(reasons) == verdict);
  }
}

TEST_CASE("a sweep passes though a side fails, but not when the run itself does") {
  Reasons reasons = {{"slow", Effect::regression}};
  CHECK(verdict_of(reasons, Policy::best_side_wins) == Verdict::pass);
  reasons.push_back({"", Effect::error});
  CHECK(verdict_of(reasons, Policy::best_side_wins) == Verdict::error);
  CHECK(verdict_of(reasons, Policy::every_side_must_pass) == Verdict::regression);
}

TEST_CASE("a side is weighed by its own reasons and the baseline's, the worst first") {
  using enum Ground;
  const Reasons reasons = {
      {.side = "new", .effect = Effect::regression, .ground = slower, .model = "a"},
      {"old", Effect::inconclusive, speed_unknown},
      {"other", Effect::regression, case_fails},
      {"new", Effect::remark, computes_alike},
      {.side = "new", .effect = Effect::regression, .ground = goes_down, .model = "b", .harm = Harm::server}};
  CHECK(mapped(reasons_against(reasons, "new", "old"), &Reason::ground) ==
        std::vector{goes_down, slower, speed_unknown});
  CHECK(mapped(reasons_against(reasons, "new", "old", "a"), &Reason::ground) ==
        std::vector{slower, speed_unknown});
}
