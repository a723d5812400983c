#pragma once

#include "harness/assessment.hpp"
#include "harness/context.hpp"

// llama-server's router mode. docs/setups.md describes the cases, which are stored as observations.
namespace bracket {

constexpr const char* k_router = "router";

// What a side's router lists, and how it switches.
struct RouterFacts {
  int launch = 0;
  Strings models;
  Strings tried;                   // the baseline picks them for every side
  std::optional<double> switch_s;  // from a request for a model that is not loaded, to its reply
  bool loads_on_demand = true;
};

void run_router(CheckContext& context);

}  // namespace bracket
