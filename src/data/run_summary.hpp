#pragma once

#include "data/report.hpp"

namespace bracket {

// The little of a run that its history needs.

// What one side was when it served one model. Two of these can only be told equal or not.
struct Setup {
  std::string model;
  std::string side;
  std::string role;  // the same from run to run, though the label may carry a date
  std::string build;
  std::string flags;
  std::string model_file;  // with any draft model and the like; empty when the content is not known
  std::string model_path;
  bool is_seen = true;  // otherwise its build or its model could have changed unnoticed
};

constexpr const char* k_baseline_role = "/baseline";  // no label has a slash

struct Figure {
  std::size_t setup = 0;
  std::string workload;
  Metric metric = Metric::prefill;
  std::string unit;
  double value = 0;
  std::optional<double> delta_pct;
  std::optional<CellVerdict> verdict;  // of a cell that is gated
};

// One thing that keeps a run from passing.
struct Complaint {
  std::string model;  // empty when it is about the whole run
  std::string key;    // the same from night to night
  std::string text;
  bool is_proven = false;
  int harm = 0;     // as in Harm
  double loss = 0;  // of speed, in log rate, with the half width of its interval
  double doubt = 0;
};

struct RunSummary {
  std::string name;  // of its folder
  std::string created;
  Verdict verdict = Verdict::error;
  std::string reason;
  double margin_pct = 2;
  std::string hardware;
  std::string system;
  std::vector<Setup> setups;
  std::vector<Figure> figures;
  std::map<std::string, std::string> plans;  // by model, a digest of what was asked of it, less the builds
  std::vector<Complaint> problems;           // the worst first
  Strings names;                             // of its builds
  int accepted = 0;                          // cases
  bool is_partial = false;                   // some cases were left out for lack of time
};

}  // namespace bracket
