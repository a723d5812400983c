#pragma once

#include "harness/assessment.hpp"
#include "harness/case.hpp"
#include "harness/context.hpp"

// llama-server's router mode. docs/setups.md describes the cases.
namespace bracket {

constexpr const char* k_router = "router";
constexpr const char* k_list_case = "list";

// What a side's router lists, and how it switches. Each try has all that is known by then.
struct RouterFacts {
  Strings models;
  Strings tried;                   // the baseline picks them for every side
  std::optional<double> switch_s;  // from a request for a model that is not loaded, to its reply
  bool loads_on_demand = true;
};

// Null for a side that is no router.
const RouterFacts* router_facts(const Tries& tries);

Cases router_cases(const Known& known);

}  // namespace bracket
