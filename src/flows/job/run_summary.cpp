#include "flows/job/run_summary.hpp"
#include "base/random.hpp"
#include "harness/prompt_settings.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

std::string digest(const std::string& text) {
  return fmt::format("{:016x}", Random(0, text).next());
}

// All that the user chose, beside the build and the model, that can move a figure.
std::string flags_of(const CheckList& all_checks, const Run& run, const Side& side, const Model& model,
                     const ServerInfo& info) {
  const Command command = masked(side.command);
  const CheckPlan& checks = model.checks;
  Environment env = command.env;
  env.insert(run.manifest.start_state.variables.begin(), run.manifest.start_state.variables.end());
  std::erase_if(env, [](const auto& it) { return !bears_on_server(it.first); });
  env.erase("LD_LIBRARY_PATH");  // it leads to the build
  std::string text = join(command.wrapper, "\n") + join(command.args, "\n");
  for (const auto& [name, value] : side.url ? info.settings : env)
    text += fmt::format("\n{}={}", name, value);
  text += fmt::format(" {} {}", checks.extra_body, checks.settings.get<PromptSettings>().corpus);
  for (const Check& check : all_checks.all()) {
    if (const std::string key = check.history_key == nullptr ? "" : check.history_key(checks); !key.empty())
      text += " " + key;
  }
  return digest(fmt::format("{} {} {} {}", text, join(checks.scenarios, " "), run.plan().interleave,
                            side.url ? to_string(*side.url) : ""));
}

std::string model_file_of(const Run& run, const Side& side, const Model& model) {
  Strings contents;
  for (const auto& file : run.manifest.start_state.files) {
    const auto names_it = [&](const std::string& word) {
      return word.ends_with(".gguf") && base_name(word) == base_name(file.path);
    };
    if (file.path == served_model(side, model) || std::ranges::any_of(side.command.args, names_it))
      add_once(contents, file.content);
  }
  std::ranges::sort(contents);
  return contents.empty() ? "" : digest(join(contents, " "));
}

void add_setups(RunSummary& summary, const CheckList& checks, const Run& run) {
  const Plan& plan = run.plan();
  for (const auto& info : run.manifest.servers) {
    const Model& model = plan.model(info.model);
    const Side& side = plan.side(info.side, model);
    const bool is_baseline = plan.compares() && side.label == plan.baseline().label;
    const std::string model_file = model_file_of(run, side, model);
    summary.setups.push_back({model.label, side.label,
                              is_baseline             ? k_baseline_role
                              : plan.sides.size() > 2 ? side.label
                                                      : "/candidate",
                              info.build.id.empty() ? info.build.version : info.build.id.substr(0, 16),
                              flags_of(checks, run, side, model, info), model_file,
                              side.is_local() ? served_model(side, model) : info.model_path,
                              !info.build.id.empty() && !model_file.empty()});
  }
}

void add_figure(RunSummary& summary, const std::string& model, const std::string& side,
                std::optional<double> value, Figure figure) {
  const auto& setups = summary.setups;
  const auto setup =
      std::ranges::find_if(setups, [&](const Setup& it) { return it.model == model && it.side == side; });
  if (setup == setups.end() || !(value > 0.0)) return;
  figure.setup = static_cast<std::size_t>(setup - setups.begin());
  figure.value = *value;
  // The baseline comes once for each candidate.
  if (std::ranges::none_of(summary.figures, [&](const Figure& it) {
        return it.setup == figure.setup && it.metric == figure.metric && it.workload == figure.workload;
      }))
    summary.figures.push_back(std::move(figure));
}

std::string plan_digest(const Plan& plan, const Model& model) {
  Strings parts = model.checks.list;
  append(parts, model.checks.cases.patterns);
  for (const Side& side : plan.sides_for(model)) parts.push_back(join(masked(side.command).args, " "));
  return digest(join(parts, "\n"));
}

}  // namespace

RunSummary summarize_run(const CheckList& checks, const Run& run, const Report& report) {
  RunSummary summary{.created = report.created,
                     .verdict = report.verdict,
                     .reason = shorten(report.reason, 400),
                     .margin_pct = report.margin_pct,
                     .hardware = hardware_name(report.host),
                     .system = report.host.system + " on " + report.host.name};
  add_setups(summary, checks, run);
  for (const Model& model : run.plan().models) summary.plans[model.label] = plan_digest(run.plan(), model);
  summary.problems = problems_of(report);
  summary.names = mapped(report.sides, [](const SideResult& it) {
    return it.name != it.side || !it.build || it.build->id.empty() || !is_one_of(it.side, {"old", "new"})
               ? it.name
               : it.build->id.substr(0, 8);
  });
  summary.accepted = static_cast<int>(std::ranges::count_if(report.cases, &CaseResult::accepted));
  summary.is_partial = report.is_partial;
  if (!run.is_finished()) return summary;
  for (const auto& cell : report.cells) {
    if (!cell.in_history) continue;
    Figure figure{.workload = cell.workload.name, .metric = cell.metric, .unit = name_of(cell.unit)};
    add_figure(summary, cell.model, run.plan().baseline().label, cell.old_value, figure);
    figure.delta_pct = cell.delta_pct;
    if (cell.gated) figure.verdict = cell.verdict;
    add_figure(summary, cell.model, cell.side, cell.new_value, figure);
  }
  for (const auto& it : report.lone_figures)
    add_figure(summary, it.model, it.side, it.value, {0, it.workload, it.metric, name_of(it.unit)});
  return summary;
}

}  // namespace bracket
