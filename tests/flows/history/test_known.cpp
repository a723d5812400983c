#include "flows/history/known.hpp"
#include "support/fixtures.hpp"

using namespace bracket;

namespace {

const Complaint k_broken{"m", "api case a", "a fails", true, 2};
const Complaint k_other{"m", "api case b", "b fails", true, 2};
const Complaint k_down{"", "old does not start", "old does not start", true, 6};

Complaint slower(double loss, bool is_proven = true) {
  return {"m", "decode", "decode is slower", is_proven, 1, loss, 0.01};
}

RunSummary night(int day, const std::vector<Complaint>& problems, const std::string& plan = "same") {
  const bool is_down = has(mapped(problems, &Complaint::model), "");
  RunSummary run{.created = fmt::format("2027-01-{:02}T03:00:00Z", day),
                 .verdict = is_down            ? Verdict::error
                            : problems.empty() ? Verdict::pass
                                               : Verdict::regression,
                 .problems = problems};
  run.plans["m"] = plan;
  return run;
}

// Of the last night.
std::string told(std::vector<RunSummary> nights) {
  const auto next = [&]() -> std::optional<RunSummary> {
    if (nights.empty()) return std::nullopt;
    RunSummary last = nights.back();
    nights.pop_back();
    return last;
  };
  const RunSummary tonight = next().value();
  const Novelty novelty = novelty_of(tonight, next);
  Strings parts = mapped(novelty.fresh, [](const std::string& it) { return "new: " + it; });
  for (const auto& it : novelty.known) parts.push_back(it.since.substr(8) + ": " + it.text);
  for (const auto& it : novelty.gone) parts.push_back("gone: " + it);
  return join(parts, ", ");
}

}  // namespace

TEST_CASE("a failure is known from the first night of its unbroken row") {
  CHECK(told({night(1, {}), night(2, {k_broken})}) == "new: a fails");
  CHECK(told({night(1, {k_broken}), night(2, {}), night(3, {k_broken}), night(4, {k_broken}),
              night(5, {k_broken})}) == "03: a fails");
  CHECK(told({night(1, {k_broken}), night(2, {k_broken, k_other})}) == "new: b fails, 01: a fails");
  CHECK(told({night(1, {k_broken, k_other}), night(2, {k_broken})}) == "01: a fails, gone: b fails");
}

TEST_CASE("a night that could not tell, or that ran another plan, neither breaks the row nor begins it") {
  CHECK(told({night(1, {k_broken}), night(2, {k_down}), night(3, {}, "other"), night(4, {k_broken})}) ==
        "01: a fails");
  CHECK(told({night(1, {k_broken}, "other"), night(2, {k_broken})}) == "new: a fails");
  CHECK(told({night(1, {slower(0.1)}), night(2, {slower(0.1, false)}), night(3, {slower(0.1)})}) ==
        "01: decode is slower");
  CHECK(told({night(1, {slower(0.1, false)}), night(2, {slower(0.1)})}) == "new: decode is slower");
  CHECK(told({night(1, {k_broken}), night(2, {k_down})}) == "new: old does not start");
}

TEST_CASE("a known failure that has got worse is news") {
  CHECK(told({night(1, {slower(0.1)}), night(2, {slower(0.11)})}) == "01: decode is slower");
  CHECK(told({night(1, {slower(0.1)}), night(2, {slower(0.3)})}) == "new: decode is slower");
  Complaint crash = k_broken;
  crash.harm = 6;
  CHECK(told({night(1, {k_broken}), night(2, {crash})}) == "new: a fails");
}
