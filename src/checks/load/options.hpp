#pragma once

#include "data/plan.hpp"
#include "harness/option.hpp"

namespace bracket {

constexpr const char* k_load = "load";
constexpr int k_most_streams = 10'000;

struct TokenRange {
  int least = 0;
  int most = 0;

  bool operator==(const TokenRange&) const = default;
  std::string text() const {
    return most > least ? fmt::format("{}-{}", least, most) : std::to_string(least);
  }
};

BRACKET_NAMED_ENUM(Arrivals, constant, poisson);

// A request is good when it keeps all that are given.
struct GoodputLimits {
  std::optional<double> ttft_ms;
  std::optional<double> tpot_ms;
  std::optional<double> stall_ms;
  std::optional<double> latency_ms;

  bool any() const { return ttft_ms || tpot_ms || stall_ms || latency_ms; }
};

struct LoadSettings {
  std::vector<int> concurrency;  // one of these two is empty
  std::vector<double> rates;
  Arrivals arrivals = Arrivals::constant;
  // A level ends at the first of these two; with neither, a replay is sent once.
  std::optional<double> duration_s;
  std::optional<int> requests;
  std::optional<double> warm_up_s;
  std::optional<double> drain_s;
  std::vector<TokenRange> prompts;
  bool prompts_given = false;
  TokenRange generated;  // in a replay, for the requests that set no limit; 0 for none
  int shared_prefix = 0;
  std::string replay;
  GoodputLimits goodput;
};

std::vector<Option> load_options();
void configure_load(Settings& settings, CheckPlan& plan);

}  // namespace bracket
