#include <cmath>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

void check_order(const std::string& text, const Strings& parts) {
  std::size_t at = 0;
  for (const auto& part : parts) {
    at = text.find(part, at);
    REQUIRE_MESSAGE(at != std::string::npos, part, " is missing, or comes too early, in: ", text);
  }
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "a report goes from the verdict to what broke, what to do, and speed") {
  run({"compare", "--old", sim(), "--new", sim("--sim-fault retype --sim-decode 4000 --sim-loss 0.01"), "-m",
       model(), "--checks", "tools,speed,quality", "-p", "64", "-d", "0,512", "-n", "24", "--brackets", "2",
       "--out", "run"});
  for (const char* format : {"text", "md", "html"}) {
    check_order(run({"report", "run", "-o", format}).out,
                {"REGRESSION", "Newly broken, or slower", "string-true", "20.0% slower", "true (boolean)",
                 "What to do next", "--case tools:string-true", "95% interval", "22 both pass"});
  }
  check_order(run({"report", "run", "-o", "html"}).out,
              {"decode by depth, at pp64", "<h2>Quality", "whisker", "KL divergence", "<summary><h2>Cases",
               "class=\"matrix\""});
}

TEST_CASE_FIXTURE(Workspace, "a row that is faster and within drift says why") {
  // The machine slows by 3% with each launch, and new is 5% faster throughout.
  Strings rates;
  for (int launch = 0; launch < 9; ++launch)
    rates.push_back(fmt::format("{:.0f}", 5000 * std::pow(0.97, launch) * (launch % 2 == 1 ? 1.05 : 1)));
  const std::string side = sim("--sim-decodes " + join(rates, ","));
  const Json cell = run(compare(side, side) + Words{"--brackets", "4"}).cell("decode");
  REQUIRE(cell.at("verdict") == "faster");
  REQUIRE(cell.at("within_drift") == true);
  for (const char* format : {"text", "md", "html"})
    check_order(run({"report", "run", "-o", format}).out,
                {"decode t/s", "within drift", "faster", "because drift is", "ttft"});
}
