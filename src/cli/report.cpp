#include <fmt/core.h>
#include <sys/ioctl.h>

#include "checks/spec/log_report.hpp"
#include "cli/commands.hpp"
#include "run/progress.hpp"
#include "store/run_folder.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "verdict/analyze.hpp"

namespace bracket {
namespace {

std::string render(const Report& report, const Output& output) {
  switch (output.format) {
    case Format::md:
      return render_markdown(report);
    case Format::json:
      return render_json(report);
    case Format::csv:
      return render_csv(report);
    case Format::html:
      return render_html(report);
    case Format::junit:
      return render_junit(report);
    case Format::prom:
      return render_prometheus(report);
    case Format::text:
      break;
  }
  return render_text(report, stdout_terminal(output));
}

}  // namespace

Terminal stdout_terminal(const Output& output) {
  if (!is_capable_terminal(STDOUT_FILENO)) return {.verbose = output.verbose};
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {variable(current_environment(), "NO_COLOR").empty(), size.ws_col, output.verbose};
}

Output parse_output(const Settings& settings) {
  const OptionValue& given = settings.format;
  const std::string name = given ? given.text() : "text";
  if (const auto format = from_name<Format>(name))
    return {*format, settings.verbose.is_on(), settings.quiet.is_on()};
  constexpr auto k_known = names(Format{});
  throw InputError(fmt::format("{} '{}' is not a format of this version; choose from {}", given.source, name,
                               join({k_known.begin(), k_known.end()}, ", ")));
}

int print_report(const Report& report, const Output& output) {
  if (output.is_quiet && report.verdict == Verdict::pass) return 0;
  // A reader that has seen enough, such as `head`, is no failure.
  if (!write_all(STDOUT_FILENO, render(report, output)) && errno != EPIPE) {
    throw RunError(fmt::format("cannot write the report: {}; `llama-bracket report {}` prints it again",
                               last_error(), report.folder));
  }
  return exit_code(report.verdict);
}

int report_command(const std::string& folder, const Settings& settings) {
  const Output output = parse_output(settings);
  const fs::path path = folder == "-" ? "/dev/stdin" : folder;
  std::error_code ignored;
  if (!fs::exists(path, ignored) || is_folder(path) || is_run_file(path))
    return print_report(analyze(load_run(path)), output);
  LogTotals totals;
  TimingLogReader reader([&](const LoggedRequest& request) { totals.add(request); });
  read_timing_log(path, reader);
  totals.drafts_from_checkpoints = reader.drafts_from_checkpoints();
  if (totals.requests == 0) {
    throw InputError(
        fmt::format("'{}' holds no timings that can be read; give a run folder, or llama-server's stderr "
                    "as plain text",
                    folder));
  }
  return print_report(log_report(totals, path.filename().string()), output);
}

}  // namespace bracket
