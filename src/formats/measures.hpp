#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

namespace bracket {

// A figure of one side that is compared with nothing, for the formats that are flat.
struct Measure {
  std::string check;
  std::string model;
  std::string side;
  std::string workload;
  std::string name;
  std::string unit;
  double value = 0;
};

// Those of load, drafting and memory. What was not measured is left out.
std::vector<Measure> measures_of(const Report& report);

// "speed", "spec" or "load".
const char* check_of(const Cell& cell);

}  // namespace bracket
