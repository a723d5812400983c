#include <regex>

#include "base/json.hpp"
#include "base/yaml.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/command_line/wrapped.hpp"
#include "plan/options.hpp"
#include "plan/probe.hpp"

namespace bracket {
namespace {

// For a value that a probe expands; the port stays a placeholder.
std::string value(const std::string& text) {
  return yaml_scalar(replace_all(replace_all(text, "${", "$${"), "$${PORT}", k_port_placeholder));
}

// A private variable is not saved, so the probe takes it from whoever runs it.
std::string from_environment(std::string_view line) {
  static const std::regex k_masked(R"((^| )(?:'(\w+)=\*\*\*'|(\w+)='\*\*\*'))");
  return std::regex_replace(std::string(line), k_masked, "$1$2$3=\"$${$2$3}\"");
}

std::string line_of(Strings words) {
  for (auto& word : words) word = shell_quote(word);
  return yaml_scalar(from_environment(join(words, " ")));
}

class Writer {
 public:
  void put(int depth, const std::string& key, const std::string& text = "") {
    m_text += fmt::format("{:{}}{}:{}{}\n", "", 2 * depth, yaml_scalar(key), text.empty() ? "" : " ", text);
  }
  void put_if(int depth, const std::string& key, const std::string& text) {
    if (!text.empty()) put(depth, key, value(text));
  }

  // All that can differ from model to model.
  void put_serving(int depth, const Side& side) {
    Command command = masked(side.command);
    for (const auto& name : unlisted_variables(command.env)) command.env.erase(name);
    command.unset = filtered(command.unset, bears_on_server);
    if (command.prefers_own_libraries && side.is_local()) take_leading_words(command.args);
    for (const auto& name : command.unset)
      command.wrapper.insert(command.wrapper.begin(), {"env", "-u", name});
    if (side.url || side.is_local() || !names_own_model(command)) put_if(depth, "model", side.own_model);
    if (side.url) return;
    Strings words = {command.program};
    const bool is_bare = command.prefers_own_libraries;
    if (!is_bare) words.insert(words.end(), command.args.begin(), command.args.end());
    if (!is_bare) words.insert(words.begin(), command.wrapper.begin(), command.wrapper.end());
    std::string line;
    for (const auto& [name, text] : side.is_local() ? Environment() : command.env)
      line += fmt::format("{}={} ", name, shell_quote(text));
    for (const auto& word : words) line += shell_quote(word) + " ";
    put(depth, "command",
        is_bare && side.is_local() ? value(command.program) : yaml_scalar(from_environment(trim(line))));
    if (is_bare && !command.wrapper.empty()) put(depth, "prefix", line_of(command.wrapper));
    if (is_bare && !command.args.empty()) put(depth, "args", line_of(command.args));
    if (!side.is_local() || command.env.empty()) return;
    put(depth, "env");
    for (const auto& [name, text] : command.env)
      put(depth + 1, name,
          text == k_mask && name != "LLAMA_API_KEY" ? yaml_scalar("${" + name + "}") : value(text));
  }

  void put_side(const Side& side, bool is_same_for_all) {
    put(1, side.label);
    put_if(2, "url", side.url ? to_string(*side.url) : side.command.address);
    put_if(2, "folder", side.command.folder);
    if (!side.command.stop.empty()) put(2, "stop", line_of(masked(side.command.stop)));
    if (is_same_for_all)
      put_serving(2, side);
    else
      put_if(2, "command", side.command.program);
  }

  void put_checks(const CheckList& checks, const CheckPlan& plan) {
    Settings settings;
    if (plan.given) settings[option::k_checks] = {plan.list};
    Json body = parse_json(plan.extra_body).value_or(Json::object());
    if (plan.max_tokens) body["max_tokens"] = *plan.max_tokens;
    if (!body.empty()) settings[option::k_extra_body] = {{to_text(body)}};
    settings[option::k_scenarios] = {mapped(plan.scenarios, [](const std::string& it) {
      return is_file(it) || is_folder(it) ? absolute_path(it) : it;
    })};
    for (const Option& it : all_options(checks)) {
      if (const auto* own =
              find_or_null(plan.options, [&](const GivenOption& other) { return other.key == it.key; }))
        settings[it] = {own->values};
      const OptionValue& given = settings[it];
      if (!given || given.text().empty()) continue;
      const bool is_list = it.kind == OptionKind::list || it.kind == OptionKind::paths;
      put(2, std::string(it.key),
          is_list ? "[" + join(mapped(given.values, value), ", ") + "]" : value(given.text()));
    }
  }

  const std::string& text() const { return m_text; }

 private:
  std::string m_text;
};

void put_run_options(Writer& writer, const Plan& plan) {
  const auto put_seconds = [&](const char* key, double seconds) {
    writer.put(0, key, fmt::format("{}s", seconds));
  };
  writer.put(0, "margin", fmt::format("{:g}", plan.margin_pct));
  if (!plan.budget_stretches) put_seconds("budget", plan.budget_s);
  if (plan.brackets) writer.put(0, "brackets", std::to_string(*plan.brackets));
  put_seconds("timeout", plan.limits.silence_s);
  put_seconds("load-timeout", plan.limits.load_s);
  if (plan.limits.prefill_s) put_seconds("prefill-timeout", *plan.limits.prefill_s);
  if (plan.cooldown_s > 0) put_seconds("cooldown", plan.cooldown_s);
  if (plan.interleave) writer.put(0, "interleave", "true");
  if (plan.insecure) writer.put(0, "insecure", "true");
  if (!plan.accepted.empty()) writer.put(0, "accept", "[" + join(mapped(plan.accepted, value), ", ") + "]");
  writer.put_if(0, "ca-file", plan.ca_file);
}

// Hooks are never stored, since they hold addresses. --keep and --skip-unchanged are for a series of runs.
void put_job_options(Writer& writer, const JobOptions& job) {
  std::error_code ignored;
  const std::string here = fs::current_path(ignored);
  for (const auto& [key, text] : {std::pair("before", job.before), {"after", job.after}}) {
    if (!text.empty())
      writer.put(0, key,
                 yaml_scalar(fmt::format("cd {} || exit\n{}", shell_quote(here), masked_shell(text))));
  }
  writer.put_if(0, "results", job.results);
  job.locks ? writer.put_if(0, "lock", job.lock) : writer.put(0, "no-lock", "true");
  if (job.lock_wait_s) writer.put(0, "lock-wait", fmt::format("{}s", *job.lock_wait_s));
}

}  // namespace

std::string probe_text(const CheckList& checks, const Plan& plan, const Strings& sides,
                       const JobOptions& job) {
  const bool is_same_for_all =
      std::ranges::all_of(plan.models, [](const Model& it) { return it.sides.empty(); });
  Writer writer;
  writer.put(0, "format", std::to_string(k_probe_format));
  writer.put(0, "rank", "true");
  put_run_options(writer, plan);
  put_job_options(writer, job);
  if (job.keeps_seed) writer.put(0, "seed", std::to_string(plan.seed));
  writer.put(0, "sides");
  for (const auto& label : sides) writer.put_side(plan.side(label, plan.models[0]), is_same_for_all);
  writer.put(0, "models");
  for (const auto& model : plan.models) {
    writer.put(1, model.label);
    writer.put_if(2, "path", model.path);
    writer.put_checks(checks, model.checks);
    if (is_same_for_all) continue;
    writer.put(2, "sides");
    for (const auto& label : sides) {
      writer.put(3, label);
      writer.put_serving(4, plan.side(label, model));
    }
  }
  const std::string text = masked(writer.text());
  const std::string warning =
      contains(text, k_mask) ? "# Private values stand as ***; write ${A_VARIABLE} in their place.\n" : "";
  return "# The best sides of a sweep, for a deeper run. The first is the baseline.\n" + warning + text;
}

}  // namespace bracket
