#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "record/run_folder.hpp"
#include "run/runner.hpp"

namespace bracket {

int run_command(const Options& options, const Output& output) {
  const Format format = parse_format(output.format);
  const fs::path folder = carry_out(make_plan(options, current_environment()), output.folder);
  // From the disk, so that `report` is sure to say the same later.
  return print_report(analyze(load_run(folder)), format);
}

}  // namespace bracket
