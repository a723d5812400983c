
#include "base/error.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "data/store/results.hpp"
#include "data/store/run_folder.hpp"
#include "engine/progress.hpp"
#include "flows/bisect/page.hpp"
#include "harness/case_patterns.hpp"
#include "judge/worst.hpp"
#include "plan/options.hpp"
#include "report/analyze.hpp"
#include "report/issue/issue.hpp"

namespace bracket {
namespace {

// A search that began from this run has its folder beside it, or where new runs go.
std::string issue_of(const CheckList& checks, const Report& report, const Strings& patterns) {
  if (report.is_log) throw InputError("-o issue is for a run, and this is a log; give the folder of a run");
  if (report.folder.empty())
    return fmt::format("Nothing to report: the verdict is {}.\n", name_of(report.verdict));
  if (!patterns.empty() && !worst_regression(report, patterns))
    throw InputError("--case '{}' matches no regression of this run; `llama-bracket report {}` lists them",
                     join(patterns, ","), shell_quote(report.folder));
  const Run run = load_run(checks.codec(), report.folder);
  for (const fs::path& place :
       {fs::path(run.folder).parent_path(), fs::path("results"), fallback_results()}) {
    for (const Bisection& it : bisections_in(place)) {
      if (const FaultSearch* found = it.origin == run.folder ? it.found(patterns) : nullptr)
        return render_issue(checks, run, report, {pattern_for(found->fault->check, found->fault->name)},
                            first_bad_commits(it, *found));
    }
  }
  return render_issue(checks, run, report, patterns);
}

std::string render(const CheckList& checks, const Report& report, const Output& output) {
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
    case Format::issue:
      return issue_of(checks, report, output.issue_cases);
    case Format::text:
      break;
  }
  return render_text(report, stdout_terminal(output));
}

}  // namespace

Terminal stdout_terminal(const Output& output) {
  if (!is_capable_terminal(Standard::output)) return {.verbose = output.verbose};
  return {variable(current_environment(), "NO_COLOR").empty(),
          static_cast<std::size_t>(terminal_columns(Standard::output)), output.verbose};
}

Output parse_output(const Settings& settings) {
  const OptionValue& given = settings[option::k_output];
  const std::string name = given ? given.text() : "text";
  if (const auto format = from_name<Format>(name))
    return {*format, settings[option::k_verbose].is_on(), settings[option::k_quiet].is_on()};

  throw InputError("{} '{}' is not a format of this version; choose from {}", given.source, name,
                   join(names(Format{}), ", "));
}

int print_report(const CheckList& checks, const Report& report, const Output& output) {
  const bool is_brief = output.is_quiet && report.verdict == Verdict::pass;
  const bool has_news = std::ranges::any_of(report.sides, [&](const SideResult& it) {
    return it.verdict && (report.was_skipped ? it.has_caveat : !it.is_plain_pass);
  });
  if (is_brief && (!has_news || report.ranks)) return 0;
  const std::string text = is_brief && output.format == Format::text
                               ? render_headline(report, stdout_terminal(output))
                               : render(checks, report, output);
  if (!write_to(Standard::output, text))
    throw RunError("cannot write the report: {}; `llama-bracket report {}` prints it again", last_error(),
                   report.folder);
  return exit_code(report.verdict);
}

int report_command(const CheckList& checks, const std::string& folder, const Settings& settings) {
  Output output = parse_output(settings);
  output.issue_cases = settings[option::k_case].items();
  if (!output.issue_cases.empty() && output.format != Format::issue)
    throw InputError("--case chooses what -o issue writes up; add -o issue, or leave --case out");
  const fs::path path = folder == "-" ? "/dev/stdin" : folder;
  if (is_bisection(path)) return print_bisection(checks, load_bisection(path), output);
  std::error_code ignored;
  if (!fs::exists(path, ignored) || is_folder(path) || is_run_file(path))
    return print_report(checks, analyze(checks, load_run(checks.codec(), path)), output);
  const Check& reader =
      *std::ranges::find_if(checks.all(), [](const Check& it) { return it.read_log != nullptr; });
  return print_report(checks, with_sections(checks, reader.read_log(folder)), output);
}

}  // namespace bracket
