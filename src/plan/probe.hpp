#pragma once

#include <string>
#include <vector>

#include "plan/job_options.hpp"
#include "plan/run_options.hpp"

// A saved plan. docs/probes.md describes the file.
namespace bracket {

constexpr int k_probe_format = 1;

struct Choice {
  std::string name;
  Layer layer;
};

// One dimension of a matrix.
using Axis = std::vector<Choice>;

struct Probe {
  std::string file;
  std::vector<SideOptions> sides;  // of a matrix, its builds
  std::vector<Axis> matrix;
  Layer layer;  // for every side and model
  std::vector<ModelOptions> models;
  Settings settings;
};

// From a path, or the name of a shipped probe. Throws InputError.
Probe load_probe(const CheckList& checks, const std::string& name, const Environment& outer);

// A probe that ranks just these sides of the plan, the first as its baseline. It has the options of the run,
// and works from any folder.
std::string probe_text(const CheckList& checks, const Plan& plan, const Strings& sides,
                       const JobOptions& job = {});

}  // namespace bracket
