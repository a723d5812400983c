#pragma once

#include "check/assessment.hpp"
#include "check/context.hpp"

namespace bracket {

constexpr const char* k_speed = "speed";

// In tokens.
struct SpeedWorkload {
  int prompt = 0;
  int generated = 0;
  int depth = 0;
};

inline Workload speed_workload(const SpeedWorkload& sizes) {
  return {.check = k_speed,
          .name = lengths_name(std::to_string(sizes.prompt), std::to_string(sizes.generated), sizes.depth),
          .context_needed = sizes.depth + sizes.prompt + sizes.generated,
          .sizes = sizes};
}

// What the user did not give shrinks to fit the context and the budget.
void fit_speed(Fitting& fitting);

// A warm-up, then the bracket's timed requests.
void run_speed(CheckContext& context);

std::vector<CellSource> speed_cells(const Run& run, const std::string& model, const Strings& sides);
int gated_speed_cells(const Run& run, const std::string& model, const std::string& side);
void trace_speed(const Assessment& assessment);
void explain_speed(const Assessment& assessment);
Section present_speed(const Report& report);

}  // namespace bracket
