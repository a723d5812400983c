#include "base/error.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "data/store/results.hpp"
#include "flows/history/formats.hpp"

namespace bracket {
namespace {

fs::path default_results() {
  for (const fs::path& place : {fs::path("results"), nightly_results(), fallback_results()}) {
    if (!run_folders(place).empty()) return place;
  }
  return "results";
}

}  // namespace

int history_command(const CheckList& checks, const std::string& results, const Settings& settings) {
  const Output output = parse_output(settings);
  if (output.format == Format::junit || output.format == Format::prom || output.format == Format::issue)
    throw InputError("-o {} is for a single run; choose from text, md, json, csv, html",
                     name_of(output.format));
  const History history =
      read_history(checks, results.empty() ? default_results() : fs::path(expand_home(results)));
  const std::string text = output.format == Format::md     ? render_markdown(lay_out(history, output.verbose))
                           : output.format == Format::json ? render_json(history)
                           : output.format == Format::csv  ? render_csv(history)
                           : output.format == Format::html
                               ? render_html(history, output.verbose)
                               : render_text(lay_out(history, output.verbose), stdout_terminal(output));
  if (!write_to(Standard::output, text)) throw RunError("cannot write the history: " + last_error());
  return 0;
}

}  // namespace bracket
