#pragma once

#include "data/sample.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"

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
          .sizes = sizes,
          .options = fmt::format("-p {} -n {} -d {}", sizes.prompt, sizes.generated, sizes.depth)};
}

// What the user did not give shrinks to fit the context and the budget.
void fit_speed(Fitting& fitting);

// A warm-up, then the bracket's timed requests.
void run_speed(CheckContext& context);

// Whether an arm with fewer than three requests of a workload should send another, since one of them has
// failed, lost a code or been slow.
bool wants_another_request(const Run& run, int launch, const Workload& workload);
// The noise of a workload that has one request an arm, and so cannot show it.
std::optional<double> lone_request_noise(const Run& run, const std::string& model, const Workload& workload,
                                         Metric metric);

// Where the stretches of a long prompt end, by its progress events; none if there are too few for a curve.
std::vector<int> depth_edges(const Sample& fill);
// In tokens/s, for each stretch; none if this fill does not show them all.
std::vector<double> rates_between(const Sample& fill, const std::vector<int>& edges);
void add_depth_curve(const Assessment& assessment);
void present_depth_curves(Section& section, const Report& report);

bool is_decode_gated(const Run& run, const std::string& side, const std::string& model);
std::vector<CellSource> speed_cells(const Run& run, const std::string& model, const Strings& sides);
int gated_speed_cells(const Run& run, const std::string& model, const std::string& side);
void trace_speed(const Assessment& assessment);
void explain_speed(const Assessment& assessment);
Section present_speed(const Report& report);

}  // namespace bracket
