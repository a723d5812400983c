#include "verdict/run_summary.hpp"

#include <fmt/core.h>

#include "command/secrets.hpp"
#include "util/files.hpp"
#include "util/random.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

std::string digest(const std::string& text) {
  return fmt::format("{:016x}", Random(0, text).next());
}

// All that the user chose, beside the build and the model, that can move a figure.
std::string flags_of(const Run& run, const Side& side, const Model& model, const ServerInfo& info) {
  const Command command = masked(side.command);
  const CheckPlan& checks = model.checks;
  Environment env = command.env;
  env.insert(run.manifest.start_state.variables.begin(), run.manifest.start_state.variables.end());
  env.erase("LD_LIBRARY_PATH");  // it leads to the build
  std::string text = join(command.wrapper, "\n") + join(command.args, "\n");
  for (const auto& [name, value] : side.url ? info.settings : env)
    text += fmt::format("\n{}={}", name, value);
  return digest(fmt::format("{} {} {} {} {} {} {} {}", text, checks.extra_body, checks.speed.corpus,
                            checks.load.replay, name_of(checks.load.arrivals), join(checks.scenarios, " "),
                            run.plan().interleave, side.url ? to_string(*side.url) : ""));
}

std::string model_file_of(const Run& run, const Side& side, const Model& model) {
  std::vector<std::string> contents;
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

void add_setups(RunSummary& summary, const Run& run) {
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
                              flags_of(run, side, model, info), model_file,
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

bool is_followed(const Cell& cell) {
  if (cell.workload.is_task()) return cell.workload.is_total() && cell.metric == Metric::decode;
  return cell.workload.load ? cell.gated : cell.higher_is_better;
}

}  // namespace

RunSummary summarize_run(const Run& run, const Report& report) {
  RunSummary summary{.created = report.created,
                     .verdict = report.verdict,
                     .reason = shorten(report.reason, 400),
                     .margin_pct = report.margin_pct,
                     .hardware = hardware_name(report.host),
                     .system = report.host.system + " on " + report.host.name};
  add_setups(summary, run);
  if (!run.is_finished()) return summary;
  for (const auto& cell : report.cells) {
    if (!is_followed(cell)) continue;
    Figure figure{.workload = workload_name(cell.workload), .metric = cell.metric, .unit = cell.unit};
    add_figure(summary, cell.model, run.plan().baseline().label, cell.old_value, figure);
    figure.delta_pct = cell.delta_pct;
    if (cell.gated) figure.verdict = cell.verdict;
    add_figure(summary, cell.model, cell.side, cell.new_value, figure);
  }
  for (const auto& it : report.load) {
    if (report.compares || it.failed > 0) continue;
    const std::string name = workload_name(it.workload);
    if (!it.workload.load->is_open())
      add_figure(summary, it.model, it.side, it.tokens_per_s, {0, name, Metric::throughput, "tokens/s"});
    add_figure(summary, it.model, it.side, it.latency_ms.p50, {0, name, Metric::latency, "ms"});
  }
  return summary;
}

}  // namespace bracket
