#pragma once

#include <string>
#include <vector>

#include "checks/load/results.hpp"
#include "harness/check.hpp"

// How levels of load enter the brackets. docs/load.md says what is gated, and why.

namespace bracket {

// Each pass that may be compared, summed up.
class LoadReadings {
 public:
  LoadReadings(const Run& run, const std::string& model);

  // With no figures yet.
  std::vector<Cell> cells(const std::string& side, const Workload& workload) const;
  std::vector<Reading> of(int launch, const Cell& cell) const;

  // Whether the side's replies were the same work as the baseline's. `drafted` is for replies that are forced
  // to a length, which say little of real use.
  enum class Likeness { alike, other_lengths, uncounted, drafted };
  Likeness likeness(const std::string& side, const Workload& workload) const;

 private:
  struct Entry {
    const LoadPass* pass;
    LoadResult result;
  };

  std::optional<double> mean_tokens(const std::string& side, const Workload& workload) const;

  const Run& m_run;
  std::vector<Entry> m_entries;
};

// None when the run compares nothing.
std::vector<CellSource> load_cells(const Run& run, const std::string& model, const Strings& sides);
int gated_load_cells(const Run& run, const std::string& model, const std::string& side);

}  // namespace bracket
