#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/cell.hpp"
#include "data/chart.hpp"
#include "data/page.hpp"

namespace bracket {

// Whose figures some measures are.
struct Subject {
  std::string model;
  std::string side;
  std::string workload;
};

// A figure of one side that is compared with nothing.
struct Measure {
  Subject of;
  std::string name;
  Unit unit = Unit::count;
  double value = 0;
};

// A key at the top of `-o json`.
struct JsonField {
  std::string key;
  std::string json;
  std::string before;  // for the order of keys: the shared key that follows it, such as "models"
};

// What one check adds to the formats, beside its cases, cells and findings.
struct Section {
  std::vector<Table> tables;      // for text, md and html
  std::vector<JsonField> fields;  // for json
  std::vector<Measure> measures;  // for csv and prom
  std::string chart_heading;      // for html
  std::vector<Chart> charts;
  std::vector<Note> advice;  // what to do next
  // Filled in from the list of checks:
  std::string check;
  bool is_timed = false;  // its tables then stand ahead of the cases

  // What was not measured is left out.
  void measure(const Subject& of, const std::string& name, Unit unit, std::optional<double> value) {
    if (value) measures.push_back({of, name, unit, *value});
  }
};

}  // namespace bracket
