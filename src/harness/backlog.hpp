#pragma once

#include "data/run.hpp"

// The cases that a side has yet to run. The baseline leaves some for later when time is short, and a
// candidate runs only what the baseline has, so that there is a comparison at any moment.
namespace bracket {

// An empty one when nothing is waiting.
const Backlog& backlog_of(const Run& run, const std::string& side, const std::string& model,
                          const std::string& check);

// Those of every check that are not empty.
std::vector<const Backlog*> backlogs_of(const Run& run, const std::string& side, const std::string& model);

bool baseline_has_put_off(const Run& run, const std::string& model, const std::string& check,
                          const std::string& name);

// What it takes the candidate to run those of its waiting cases that the baseline has run. Nothing when there
// are none.
std::optional<double> catching_up_s(const Run& run, const Backlog& backlog);
double catching_up_s(const Run& run, const std::string& side, const std::string& model);

// Whether the side has been seen to serve the user's model, and to get through the core cases.
bool has_core(const Run& run, const std::string& side, const std::string& model);

}  // namespace bracket
