#pragma once

#include "checks/fuzz/family.hpp"

// Generates cases, and shrinks those that tell the sides apart. It sends nothing itself.
namespace bracket::fuzz {

struct SeenOnBoth {
  Seen before;
  Seen after;
};

struct Servers {
  // Nothing once a side cannot go on.
  std::function<std::optional<SeenOnBoth>(const Chain& chain)> play;
  std::function<void()> renew;  // starts the candidate afresh
  std::function<double()> clock;
};

struct FamilyCount {
  std::string family;
  int cases = 0;
};

struct SearchResult {
  std::vector<Breach> found;
  std::vector<FamilyCount> counts;
  // A fluke is a case that broke a law on only that side, and kept it when it was sent again.
  int flukes_on_old = 0;
  int flukes_on_new = 0;
  std::string first_fluke;  // its law, on new
};

struct SearchPlan {
  std::vector<const CaseFamily*> families;
  std::vector<Recipe> first_cases;
  std::uint64_t seed = 0;
  double seconds = 0;         // for new cases
  double shrinking_s = 0;     // on top of that
  std::vector<Breach> known;  // what has all the features of one of these is not sent
  double most_s = HUGE_VAL;   // for all of it
};

SearchResult search(const SearchPlan& plan, const Servers& servers);

// The recipe as its family reads it, less any feature that the case does not have.
Recipe normal_form(const Recipe& recipe);

}  // namespace bracket::fuzz
