#pragma once

#include <bit>

#include "flows/bisect/levels.hpp"

// Which builds to try, and what to make of them. It builds and launches nothing itself, and with the same
// results it asks the same questions, which is how a search is resumed. docs/bisect.md explains the method.
namespace bracket {

// How the builds descend from each other. Every list is oldest first.
struct Lineage {
  Strings line;  // from the good build to the bad one
  // All that the second has and the first has not.
  std::function<Strings(const std::string&, const std::string&)> between;
  // For a parent and its merge: a line for each other parent, from where that parted from the first.
  std::function<std::vector<Strings>(const std::string&, const std::string&)> branches;
  // Of releases, the line has every number. `exists` may have to ask which have a build, and `known` never
  // does.
  std::function<bool(const std::string&)> exists = [](const std::string& /*build*/) { return true; };
  std::function<std::optional<bool>(const std::string&)> known = [](const std::string& /*build*/) {
    return std::optional<bool>();
  };
};

Lineage straight_lineage(const Strings& line);

BRACKET_NAMED_ENUM(StepResult, good, bad, unknown, unbuildable);

struct Placement {
  std::string name;
  StepResult result = StepResult::unknown;
  std::optional<double> loss;  // of speed, against the good build
  std::string detail;
};

// Why a culprit is more than one build. With `parted`, the fault is in the last build that the good and the
// bad one have in common.
BRACKET_NAMED_ENUM(Doubt, none, untestable, unconfirmed, parted);

struct Culprit {
  std::string last_good;
  std::string first_bad;
  Strings suspects;
  Doubt doubt = Doubt::none;
  double loss = 0;
  // Where upstream's builds were searched: the numbers of the two between which it lies.
  int good_number = 0;
  int bad_number = 0;
  std::string why_no_commit;  // although a clone was given
};

struct SearchHooks {
  Observe observe;
  std::function<void(std::size_t suspects)> narrowed = [](std::size_t /*suspects*/) {};
  std::function<void(const Placement&)> placed = [](const Placement& /*placement*/) {
  };  // a later one overrules
};

// The halvings that leave one of so many, and the confirmation.
inline int steps_for(std::size_t suspects) {
  return static_cast<int>(std::bit_width(suspects - 1)) + 1;
}

// Whether one run beside its parent shows that a build has most of the fault.
bool has_shown(const Fault& fault, const PairResult& result);

// Oldest first; several where a loss came in steps, and none when the two ends do not show the fault.
std::vector<Culprit> find_culprits(const Lineage& lineage, const Fault& fault, double margin_pct,
                                   const SearchHooks& hooks);

}  // namespace bracket
