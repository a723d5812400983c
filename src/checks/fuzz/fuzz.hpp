#pragma once

#include "checks/fuzz/search.hpp"
#include "harness/check.hpp"

namespace bracket::fuzz {

constexpr const char* k_fuzz = "fuzz";

// A case that the search has found, or that --case names. Every side then runs it like any other.
struct FoundCase {
  static constexpr bool k_is_about_cases = true;
  int launch = 0;
  std::string name;
  std::vector<std::vector<Script>> scripts;  // for each case of its chain
};

// The search of one candidate against the baseline, on one tiny model. The launch is the candidate's.
struct Searched {
  static constexpr bool k_is_about_cases = true;
  int launch = 0;
  std::vector<FamilyCount> counts;
  int flukes_on_old = 0;
  int flukes_on_new = 0;
  std::string first_fluke;
};

// Nothing for a name that no search can give.
std::optional<Breach> breach_named(const std::string& name);
// The case that stands for a family's search: "reply/*".
std::string search_name(const CaseFamily& family);

// Every search begins with these, so that nothing is lost with the cases that they replace.
Successors successors();

void search_on(const std::vector<TinyServer>& servers, double most_s);
Cases fuzz_cases(const Known& known);
Rulings compare_fuzz(const Comparison& comparison);

// Plays the chain with these scripts. What it has shown is then in the visit.
void play_chain(Visit& visit, const Chain& chain, const std::vector<std::vector<Script>>& scripts);

}  // namespace bracket::fuzz
