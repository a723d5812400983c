#include "base/os/interrupt.hpp"
#include "cli/commands.hpp"
#include "flows/job/job.hpp"
#include "llama/gguf/small_models.hpp"
#include "llama/requests/prose.hpp"
#include "plan/options.hpp"

namespace bracket {

int doctor_command(const CheckList& checks, RunOptions options) {
  const Output output = parse_output(options.flags);
  const OptionValue out = options.flags[option::k_out];
  options.needs_model = false;
  Plan plan = make_plan(checks, options, current_environment());
  for (auto& model : plan.models) model.checks = {.embeds = model.checks.embeds};

  TempFolder scratch;
  const Side& side = plan.baseline();
  if (side.is_local() && served_model(side, plan.models[0]).empty() &&
      !downloads_model(side.command, current_environment())) {
    plan.models = {{"random.gguf", (scratch.path() / "random.gguf").string()}};
    write_file(plan.models[0].path, make_random_model({prose_words()}));
    plan.sides[0].notes.emplace_back("was tried with a tiny random model; add -m to try your own");
  }
  JobOptions job = make_job_options(options.flags, current_environment());
  if (!out) job.out = scratch.path() / "run";
  Report report = start_run(checks, std::move(plan), job).report;
  if (report.verdict == Verdict::regression || interrupted()) {
    scratch.keep();
  } else if (!out) {
    report.folder.clear();
  }
  return print_report(checks, report, output);
}

}  // namespace bracket
