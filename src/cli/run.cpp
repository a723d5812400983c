#include <fmt/core.h>
#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "plan/probe_writer.hpp"
#include "record/run_folder.hpp"
#include "run/runner.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

Plan ranked_part(Plan plan, const Report& report) {
  std::erase_if(plan.models, [&](const Model& model) {
    return std::none_of(report.ranking.begin(), report.ranking.end(),
                        [&](const Standing& it) { return it.model == model.label && it.rank; });
  });
  return plan;
}

}  // namespace

int run_command(const Options& options) {
  const Settings settings = options.settings();
  const Output output = parse_output(settings);
  const fs::path folder =
      carry_out(make_plan(options, current_environment()), settings.out ? settings.out.text() : "");
  // From the disk, so that `report` is sure to say the same later.
  const Run run = load_run(folder);
  const Report report = analyze(run);
  try {
    write_file(folder / "report.md", render_markdown(report));
    if (!report.best.empty())
      write_file(folder / k_best_probe, probe_text(ranked_part(run.plan(), report), report.best));
  } catch (const RunError& error) {
    fmt::print(stderr, "warning: {}\n", printable(error.what()));  // the report itself matters more
  }
  return print_report(report, output);
}

}  // namespace bracket
