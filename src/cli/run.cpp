#include <fmt/core.h>
#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "plan/probe_writer.hpp"
#include "record/run_folder.hpp"
#include "run/runner.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace bracket {

int run_command(const Options& options) {
  const Settings settings = options.settings();
  const Format format = parse_format(settings.format);
  const fs::path folder =
      carry_out(make_plan(options, current_environment()), settings.out ? settings.out.text() : "");
  // From the disk, so that `report` is sure to say the same later.
  const Run run = load_run(folder);
  const Report report = analyze(run);
  if (!report.best.empty()) {
    Plan plan = run.plan();
    std::erase_if(plan.models, [&](const Model& model) {
      return std::none_of(report.ranking.begin(), report.ranking.end(),
                          [&](const Standing& it) { return it.model == model.label && it.rank; });
    });
    try {
      write_file(folder / k_best_probe, probe_text(plan, report.best));
    } catch (const RunError& error) {
      fmt::print(stderr, "warning: {}\n", printable(error.what()));  // the report matters more
    }
  }
  return print_report(report, format);
}

}  // namespace bracket
