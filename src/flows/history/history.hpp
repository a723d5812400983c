#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/run_summary.hpp"
#include "harness/check.hpp"
#include "stats/trends.hpp"

namespace bracket {

// A side's own figure, or its change against the baseline, which the machine's moods do not enter.
BRACKET_NAMED_ENUM(Basis, own, baseline);

struct HistoryPoint {
  std::size_t run = 0;
  double value = 0;
  std::optional<double> delta_pct;
  std::optional<CellVerdict> verdict;
  // Since the point before: build, flags, model, hardware, system, baseline.
  Strings changed;
  // Only points that share these numbers are compared: their own values, and their changes against the
  // baseline.
  std::size_t setup = 0;
  std::size_t pairing = 0;
};

// A trend, with runs for its places.
struct Shift : Trend {
  Basis basis = Basis::own;
  double change_pct = 0;
  bool is_loss = false;
  Strings across;       // what else changed in those runs
  bool is_seen = true;  // their builds and models are all known by content
  std::string message;
};

// One side's figure in one cell.
struct HistorySeries {
  std::string model;
  std::string side;  // its latest label
  bool is_baseline = false;
  std::string workload;
  Metric metric = Metric::prefill;
  std::string unit;
  std::vector<HistoryPoint> points;
  std::vector<Shift> shifts;
  std::size_t comparable = 0;  // the points that share the last one's set-up
};

struct History {
  std::string folder;
  std::vector<RunSummary> runs;       // the oldest first
  std::vector<Strings> changes;       // by run: "build of new", "hardware"
  std::vector<HistorySeries> series;  // by model and cell, the baseline first
  Strings unreadable;
};

// Of the runs in a results folder. Throws InputError when none can be read.
History read_history(const CheckList& checks, const fs::path& results);

History trace_history(std::vector<RunSummary> runs);

// "2026-12-25 03:00".
std::string short_time(const std::string& created);

// Nothing for a folder that cannot be read as a run.
std::optional<RunSummary> summary_in(const CheckList& checks, const fs::path& folder);

}  // namespace bracket
