#include "base/error.hpp"
#include "base/json_fields.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "engine/outline.hpp"
#include "engine/prepare.hpp"
#include "flows/job/git_sides.hpp"
#include "flows/job/release_sides.hpp"
#include "flows/job/running_sides.hpp"
#include "llama/command_line/shown.hpp"
#include "plan/job_options.hpp"

namespace bracket {

BRACKET_FIELDS(PlannedCommand, model, side, command, url, stop, notes)
BRACKET_FIELDS(PlannedStage, model, stage, sides)
BRACKET_FIELDS(PlannedModel, model, checks, workloads)
BRACKET_FIELDS(Outline, models, commands, order, then, notes)

namespace {

Strings lines_of(const Outline& outline) {
  Strings lines;
  const auto add_if = [&](const char* label, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("    {}{}", label, text));
  };
  for (const auto& model : outline.models) {
    lines.push_back(fmt::format("{}: {}{}", model.model, join(model.checks, ", "),
                                model.workloads.empty() ? "" : " (" + model.workloads + ")"));
    for (const auto& it : outline.commands) {
      if (it.model != model.model) continue;
      lines.push_back(fmt::format("  {}: {}", it.side, it.command));
      add_if("answers at: ", it.url);
      add_if("stopped by: ", it.stop);
      for (const auto& note : it.notes) add_if("note: ", note);
    }
    lines.emplace_back();
  }
  lines.emplace_back("Order:");
  for (const auto& stage : outline.order)
    lines.push_back(fmt::format("  {}, {}: {}", stage.model, stage.stage, join(stage.sides, ", ")));
  if (!outline.then.empty()) lines.push_back(outline.then);
  for (const auto& note : outline.notes) lines.push_back("note: " + note);
  lines.emplace_back("Nothing was launched.");
  return lines;
}

}  // namespace

int dry_run_command(const CheckList& checks, const RunOptions& options) {
  const Format format = parse_output(options.settings()).format;
  Plan plan = make_plan(checks, options, current_environment());
  keep_running_code(plan, true);
  complete_sides(plan, current_environment());
  Outline outline = outline_of(checks, plan, current_environment());
  const JobOptions job = make_job_options(options.settings(), current_environment());
  append(outline.notes, describe_builds(plan, job.source));
  append(outline.notes, describe_downloads(plan, job.source));
  for (const auto& [name, text] :
       {std::pair("before", job.before), {"after", job.after}, {"hook", job.hook}}) {
    if (!text.empty())
      outline.notes.push_back(
          fmt::format("the {} command is: {}", name, replace_all(masked_shell(text), "\n", "; ")));
  }
  for (auto& model : plan.models) {
    load_inputs(checks, model.checks);
    // A plan may be drafted on one machine for the models of another.
    try {
      check_model_files(plan, model);
    } catch (const InputError& error) {
      outline.notes.push_back(fmt::format("{}: {}",
                                          model.is_imported && plan.models.size() > 1
                                              ? "a run would skip " + model.label
                                              : "a run would be refused",
                                          error.what()));
    }
  }
  std::string text;
  if (format == Format::json) text = to_text(encode(outline), 2) + "\n";
  for (const auto& line : format == Format::json ? Strings() : lines_of(outline))
    text += printable(line) + "\n";
  write_to(Standard::output, masked(text));
  return 0;
}

}  // namespace bracket
