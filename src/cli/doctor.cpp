#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "gguf/random_model.hpp"
#include "record/run_folder.hpp"
#include "run/runner.hpp"
#include "workload/prose.hpp"

namespace bracket {

int doctor_command(Options options, const Output& output) {
  const Format format = parse_format(output.format);
  options.needs_model = false;
  Plan plan = make_plan(options, current_environment());
  plan.checks.clear();

  TempFolder scratch;
  const Side& side = plan.baseline();
  if (!side.url && served_model(side, plan.models[0]).empty() &&
      !downloads_model(side.command, current_environment())) {
    plan.models = {{"random.gguf", (scratch.path() / "random.gguf").string()}};
    write_file(plan.models[0].path, make_random_model({prose_words()}));
    plan.sides[0].notes.emplace_back("was tried with a tiny random model; add -m to try your own");
  }
  const fs::path folder =
      carry_out(std::move(plan), output.folder.empty() ? (scratch.path() / "run").string() : output.folder);
  Report report = analyze(load_run(folder));
  if (report.verdict == Verdict::regression) {
    scratch.keep();
  } else if (output.folder.empty()) {
    report.folder.clear();
  }
  return print_report(report, format);
}

}  // namespace bracket
