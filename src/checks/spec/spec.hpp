#pragma once

#include "checks/spec/draft_totals.hpp"
#include "harness/assessment.hpp"
#include "harness/context.hpp"
#include "llama/command_line/drafting.hpp"

namespace bracket {

constexpr const char* k_spec = "spec";
constexpr const char* k_greedy_case = "greedy-text";

struct SpecSettings {
  std::vector<int> contexts = {0, 8192};  // the prompt's length; 0 for the task alone
  bool contexts_given = false;
  int reply_tokens = 256;
  bool reply_given = false;
  int repetitions = 1;
  Strings tasks;  // known once the scenarios are read
  Strings long_tasks;
};

struct TaskWorkload {
  int prompt = 0;     // 0 for the task alone
  int generated = 0;  // only a limit
  std::string task;   // k_all_tasks for the total
};

// Named "python", or "python @ 8k".
Workload task_workload(const TaskWorkload& sizes);

// The model's scheduled tasks, each context's followed by their total.
std::vector<Workload> tasks_and_totals(const Run& run, const std::string& model);

// A side's reply at temperature 0 to a prompt that is the same for all.
struct GreedyText {
  int launch = 0;
  std::vector<int> tokens;
};

// How one side drafted in one task, or in all.
struct Acceptance {
  std::string model;
  std::string side;
  Workload workload;
  DraftTotals totals;
};

// What a ranking of drafters comes to.
struct DraftAdvice {
  std::string model;
  std::string side;   // the best of those that draft
  std::string flags;  // to paste; empty when it does not gain
  bool is_proven = false;
  bool loops = false;
  double gain_pct = 0;
  std::vector<std::pair<std::string, double>> task_gains_pct;
};

inline DraftRequest draft_request_of(const Run& run, const std::string& side, const std::string& model) {
  return draft_request(run.plan().side(side, run.plan().model(model)).command,
                       run.manifest.start_state.variables);
}

// Where the sides are one build with different drafting, has the report speak of that, not of switching.
void advise_on_drafting(const Assessment& assessment);
void present_advice(Section& section, const Report& report);

// Schedules nothing when no side drafts and the check was not named. What the user did not give shrinks to
// fit the context and the budget.
void fit_tasks(Fitting& fitting);

void run_spec(CheckContext& context);

std::vector<CellSource> task_cells(const Run& run, const std::string& model, const Strings& sides);

// Whether at least half of the side's replies were drafted and loop. Looping replies then count, for want of
// others.
bool mostly_loops(const Run& run, const std::string& side, const std::string& model);

void assess_drafting(const Assessment& assessment);
Section present_drafting(const Report& report);

// Sums up a plain server log.
Report log_report(const std::string& file);

}  // namespace bracket
