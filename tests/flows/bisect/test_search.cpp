#include <set>

#include "base/random.hpp"
#include "flows/bisect/search.hpp"
#include "support/calibration.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

const Fault k_slowness{"speed", "pp64+tg8", Metric::decode};
const Fault k_broken_case{"api", "chat"};

// Builds 0 to `last`. `sight` says what a run of two of them shows.
struct Searched {
  Searched(const Fault& fault, int last, const std::function<PairResult(int, int, int)>& sight) {
    Strings line;
    for (int i = 0; i <= last; ++i) line.push_back(std::to_string(i));
    SearchHooks hooks{[&](const BuildPair& pair, int number) {
      ++runs;
      return sight(std::stoi(pair.old_build), std::stoi(pair.new_build), number);
    }};
    hooks.placed = [&](const Placement& it) { results[std::stoi(it.name)] = it.result; };
    for (const Culprit& it : find_culprits(straight_lineage(line), fault, 2, hooks))
      told +=
          fmt::format("{}{}..{} {}", told.empty() ? "" : ", ", it.last_good, it.first_bad, name_of(it.doubt));
  }

  std::string told;
  std::map<int, StepResult> results;
  int runs = 0;
};

Searched search_speed(int last, const std::function<double(int)>& loss) {
  return {k_slowness, last, [&](int before, int after, int number) {
            return PairResult{Seen::speed, "", loss(after) - loss(before), 0.003, brackets_in_run(number)};
          }};
}

Searched search_case(int last, const std::function<Seen(int)>& seen) {
  return {k_broken_case, last, [&](int before, int after, int /*number*/) {
            return PairResult{seen(before) == Seen::fails && seen(after) == Seen::fails ? Seen::both_fail
                                                                                        : seen(after)};
          }};
}

}  // namespace

TEST_CASE("a search finds a step wherever it is, in as many builds as halving takes") {
  for (int culprit = 1; culprit <= 33; ++culprit) {
    const std::string right = fmt::format("{}..{} none", culprit - 1, culprit);
    const Searched slow = search_speed(33, [&](int at) { return at >= culprit ? 0.1 : 0; });
    CHECK(slow.told == right);
    CHECK(slow.results.size() <= 8);
    CHECK(search_case(33, [&](int at) { return at >= culprit ? Seen::fails : Seen::passes; }).told == right);
  }
}

TEST_CASE("ends that do not differ are not searched") {
  for (const double loss : {0.0, 0.005, -0.1}) {
    const Searched same = search_speed(100, [&](int at) { return at >= 50 ? loss : 0; });
    CHECK(same.told == "");
    CHECK(same.results == std::map<int, StepResult>{{0, StepResult::good}, {100, StepResult::good}});
  }
  CHECK(search_case(100, [](int /*at*/) { return Seen::passes; }).told == "");
}

TEST_CASE("a loss in two steps is told as two, whichever is the larger") {
  for (const double first : {0.03, 0.06, 0.09}) {
    for (const int second : {21, 70, 100}) {
      const Searched two = search_speed(100, [&](int at) {
        return at >= second ? 0.12 : at >= 20 ? first : 0;
      });
      CHECK(two.told == fmt::format("19..20 none, {}..{} none", second - 1, second));
      for (const auto& [build, result] : two.results)
        CHECK(result == (build < 20 ? StepResult::good : StepResult::bad));
    }
  }
}

TEST_CASE("a loss that came bit by bit is a range that holds all of it") {
  CHECK(search_speed(100, [](int at) { return 0.001 * at; }).told.ends_with(" unconfirmed"));
  const Searched ramp = search_speed(100, [](int at) { return 0.01 * std::clamp(at - 60, 0, 10); });
  const int first = std::stoi(ramp.told);
  const int last = std::stoi(ramp.told.substr(ramp.told.find("..") + 2));
  CHECK_HAS(ramp.told, "unconfirmed");
  CHECK((first >= 50 && first <= 61 && last >= 69 && last <= 75));
}

TEST_CASE("another fault along the way is not blamed") {
  const auto is_between = [](int at, int first, int last) { return at >= first && at <= last; };
  const Searched collapse = search_speed(100, [&](int at) {
    return is_between(at, 40, 60) ? 0.7 : at >= 80 ? 0.1 : 0;
  });
  CHECK(collapse.told == "79..80 none");
  CHECK(collapse.results.at(50) == StepResult::unknown);
  CHECK(search_speed(100, [&](int at) {
          return is_between(at, 40, 60) ? 0.04 : at >= 80 ? 0.1 : 0;
        }).told == "79..80 none");
  CHECK(search_case(100, [&](int at) {
          return is_between(at, 40, 60) ? Seen::other_fault : at >= 80 ? Seen::fails : Seen::passes;
        }).told == "79..80 none");
}

TEST_CASE("builds that cannot be tested are stepped around, or make the range") {
  const auto with_gap = [](int culprit, int first, int last) {
    return search_case(200, [=](int at) {
      return at >= first && at <= last ? Seen::no_server : at >= culprit ? Seen::fails : Seen::passes;
    });
  };
  CHECK(with_gap(30, 90, 110).told == "29..30 none");
  CHECK(with_gap(112, 90, 110).told == "111..112 none");
  CHECK(with_gap(100, 99, 101).told == "98..102 untestable");
  const Searched wide = with_gap(100, 20, 180);
  CHECK(wide.told == "19..181 untestable");
  CHECK(wide.results.size() < 25);
  CHECK(wide.results.at(100) == StepResult::unbuildable);
}

TEST_CASE("one run that misleads is found out by the confirmation") {
  for (const int culprit : {20, 80}) {
    const Searched fooled(k_slowness, 100, [&](int before, int after, int number) {
      const bool lies = before == 0 && after == 50 && number == 0;
      const double loss = ((after >= culprit) != lies ? 0.1 : 0) - (before >= culprit ? 0.1 : 0);
      return PairResult{Seen::speed, "", loss, 0.003, brackets_in_run(number)};
    });
    CHECK(fooled.told == fmt::format("{}..{} none", culprit - 1, culprit));
  }
}

TEST_CASE("a case that fails only now and then is seldom missed, and never pinned on another commit") {
  Fault flaky = k_broken_case;
  flaky.is_flaky = true;
  int right = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed, "flaky");
    const int culprit = 1 + static_cast<int>(random.below(100));
    const Searched found(flaky, 100, [&](int before, int after, int /*number*/) {
      if (after < culprit || random.uniform() > 0.4) return PairResult{Seen::passes};
      return PairResult{before >= culprit ? Seen::both_fail : Seen::fails};
    });
    const bool is_right = found.told == fmt::format("{}..{} none", culprit - 1, culprit);
    right += is_right ? 1 : 0;
    CHECK((is_right || !found.told.ends_with("none")));
  }
  CHECK(right >= 90);
}

TEST_CASE("under the calibration's noise a search names the right commit") {
  for (const NoiseModel& noise : standard_models()) {
    const SearchRates rates = calibrate_search({noise, 2, 10, 10});
    CHECK_MESSAGE(rates.wrong == 0, noise.name);
    CHECK_MESSAGE(rates.right >= (noise.name == "noisy" ? 70 : 99), noise.name);
    CHECK_MESSAGE(rates.builds <= 14, noise.name);
  }
}

TEST_CASE("the gist of a message is what stays the same from one failure to the next") {
  CHECK(gist_of("the format is not enforced: it begins \"A\"") ==
        gist_of("the format is not enforced: it begins \"B\""));
  const auto manner = [](Exit exit, const char* line) { return manner_of_death(failure_by({exit, line})); };
  CHECK(manner({.signal = 11}, "slot 3 is idle") == manner({.signal = 11}, "done"));
  CHECK(manner({.signal = 11}, "") != manner({.signal = 6}, ""));
  CHECK(manner({.code = 1}, "/a/kv.cpp:10: GGML_ASSERT(ok) failed") ==
        manner({.code = 1}, "/b/kv.cpp:12: GGML_ASSERT(ok) failed"));
  CHECK(manner({.code = 1}, "GGML_ASSERT(ok) failed") != manner({.code = 1}, "GGML_ASSERT(other) failed"));
  CHECK(gist_of("turn 12 took 4.5 s") == gist_of("turn 3 took 9 s"));
  CHECK(gist_of("its call has the arguments \"\"") != gist_of("it makes no call"));
}

namespace {

// Of one search among 2,000 numbers, of which only some have a release.
struct ReleaseSearch {
  ReleaseSearch(int culprit, const std::function<bool(int)>& exists) {
    Strings line;
    for (int i = 0; i < 2000; ++i) line.push_back(std::to_string(i));
    Lineage lineage = straight_lineage(line);
    lineage.exists = [&](const std::string& it) { return exists(*asked.insert(std::stoi(it)).first); };
    lineage.known = [&](const std::string& it) {
      return asked.contains(std::stoi(it)) ? std::optional(exists(std::stoi(it))) : std::nullopt;
    };
    const auto observe = [&](const BuildPair& pair, int /*number*/) {
      return PairResult{*downloaded.insert(std::stoi(pair.new_build)).first >= culprit ? Seen::fails
                                                                                       : Seen::passes};
    };
    const Culprit found = find_culprits(lineage, k_broken_case, 2, {observe}).at(0);
    int good = culprit - 1;
    int bad = culprit;
    while (good > 0 && !exists(good)) --good;
    while (bad < 1999 && !exists(bad)) ++bad;
    CHECK(std::pair(std::stoi(found.last_good), std::stoi(found.first_bad)) == std::pair(good, bad));
    doubt = found.doubt;
  }

  std::set<int> asked = {0, 1999};
  std::set<int> downloaded = {0, 1999};
  Doubt doubt = Doubt::none;
};

}  // namespace

TEST_CASE(
    "among 2,000 releases with a quarter missing, a search needs 13 downloads and 30 requests at most") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const ReleaseSearch search(1 + static_cast<int>(Random(seed, "culprit").below(1999)),
                               [&](int it) { return Random(seed, std::to_string(it)).below(4) > 0; });
    CHECK(search.doubt == Doubt::none);
    CHECK(search.downloaded.size() <= 13);
    CHECK(search.asked.size() <= 30);
  }
}

TEST_CASE("a backend that is missing for hundreds of builds leaves a search within the rate limit") {
  for (const int culprit : {100, 849, 1000, 1151, 1900}) {
    const ReleaseSearch search(culprit, [](int it) { return it < 850 || it >= 1150; });
    CHECK(search.asked.size() <= 50);
    CHECK((search.doubt == Doubt::none) == (culprit != 1000));
  }
}

TEST_CASE("another fault's culprit is blamed only for what its parent is seen not to have") {
  CHECK(has_shown(k_broken_case, {Seen::fails}));
  CHECK_FALSE(has_shown(k_broken_case, {Seen::both_fail}));
  CHECK_FALSE(has_shown({.is_over_limit = true}, {Seen::fails}));
  const Fault slower{.metric = Metric::decode, .size = 0.2};
  CHECK(has_shown(slower, {Seen::speed, "", 0.19, 0.01}));
  CHECK_FALSE(has_shown(slower, {Seen::speed, "", 0.1, 0.01}));
  CHECK_FALSE(has_shown(slower, {Seen::speed, "", 0.19, 0.1}));
}
