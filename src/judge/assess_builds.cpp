#include "base/units.hpp"
#include "harness/offload.hpp"
#include "judge/assess.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket {
namespace {

using Values = std::map<std::string, std::string>;

// What only one side reports cannot be compared.
Strings changed_settings(const Values& old_values, const Values& new_values) {
  Strings changes;
  for (const auto& [name, before] : old_values) {
    const auto after = new_values.find(name);
    if (after != new_values.end() && after->second != before)
      changes.push_back(fmt::format("{} {} -> {}", name, before, after->second));
  }
  return changes;
}

// A flag is the same one while any of its names is.
Strings changed_defaults(const ServerInfo& old_side, const ServerInfo& new_side) {
  Strings changes;
  for (const auto& [old_names, before] : old_side.defaults) {
    if (!old_side.asks_for_drafts && (contains(old_names, "draft") || contains(old_names, "spec"))) continue;
    const auto names = split(old_names, ' ');
    for (const auto& [new_names, after] : new_side.defaults) {
      const auto others = split(new_names, ' ');
      const auto shared = std::find_first_of(names.begin(), names.end(), others.begin(), others.end());
      if (shared != names.end() && after != before)
        changes.push_back(fmt::format("{} {} -> {}", *shared, before, after));
    }
  }
  return changes;
}

// For a side whose log and VRAM do not show where it runs.
void check_backends(const Assessment& assessment, const ServerInfo& old_side, const ServerInfo& new_side) {
  const std::string backends = variable(old_side.settings, "GPU backends");
  if (!fullest_offload(assessment.run, old_side.side, assessment.model).is_on_cpu() &&
      !is_one_of(backends, {"", "none"}) && variable(new_side.settings, "GPU backends") == "none") {
    assessment.add_reason(new_side.side, Effect::caveat, Ground::on_cpu,
                          "it loads no GPU backend, where {} loads {}", old_side.side, backends);
  }
}

void compare_settings(const Assessment& assessment, const ServerInfo& old_side, const ServerInfo& new_side) {
  if (const auto changes = changed_settings(old_side.settings, new_side.settings); !changes.empty()) {
    assessment.warn(FindingCode::setting_changed, "{} runs with other settings than {}: {}", new_side.side,
                    old_side.side, join(changes, "; "));
  }
  if (const auto changes = changed_defaults(old_side, new_side); !changes.empty()) {
    assessment.warn(FindingCode::setting_changed, "{} has other defaults than {}, by its --help: {}",
                    new_side.side, old_side.side, join(changes, "; "));
  }
  check_backends(assessment, old_side, new_side);
  // What --fit picks moves by a few percent with what the desktop holds.
  constexpr double k_least_context_share = 0.9;
  if (assessment.check_plan().loads_model() && new_side.context > 0 &&
      new_side.context < k_least_context_share * old_side.context)
    assessment.add_reason(new_side.side, Effect::caveat, Ground::smaller_context,
                          "its context is {} tokens, down from {}", new_side.context, old_side.context);
  const std::string& before = old_side.build.cpu_features;
  const std::string& after = new_side.build.cpu_features;
  if (!before.empty() && !after.empty() && before != after) {
    assessment.warn(
        FindingCode::setting_changed,
        "the builds were compiled differently, which can outweigh any commit: {} has {}; {} has {}",
        old_side.side, before, new_side.side, after);
  }
}

// Only a caveat, since some builds' /props is not what they sample with.
void check_sampler_flags(const Assessment& assessment, const Side& side, const ServerInfo& old_side,
                         const ServerInfo& new_side) {
  for (const auto& [flag, setting] : {std::pair{"--temp", "temperature"},
                                      {"--top-k", "top_k"},
                                      {"--top-p", "top_p"},
                                      {"--min-p", "min_p"},
                                      {"--repeat-penalty", "repeat_penalty"},
                                      {"--presence-penalty", "presence_penalty"},
                                      {"--frequency-penalty", "frequency_penalty"}}) {
    const std::string given = flag_value(side.command.args, {flag}).value_or("");
    const std::string now = variable(new_side.settings, setting);
    const auto wanted = to_number(given);
    if (wanted && !now.empty() && to_number(variable(old_side.settings, setting)) == wanted &&
        to_number(now) != wanted)
      assessment.add_reason(side.label, Effect::caveat, Ground::setting_lost,
                            "it seems to ignore {} {}: its /props says {}", flag, given, now);
  }
}

// A server says nothing of a variable that it does not know.
void check_variables(Assessment assessment, const ServerInfo& new_side) {
  assessment.check = "settings";
  for (const auto& [name, successor] : new_side.lost_variables) {
    assessment.add(assessment.new_case(
        new_side.side, name, Change::regressed,
        fmt::format("it is set, and only {}'s --help lists it, so {} ignores it; {}", assessment.baseline(),
                    new_side.side,
                    successor.empty() ? "its flag is gone too" : "set " + successor + " too")));
  }
}

void check_media(Assessment assessment, const ServerInfo& old_side, const ServerInfo& new_side) {
  assessment.check = "settings";
  for (const auto& kind : new_side.media ? old_side.media.value_or(Strings()) : Strings()) {
    if (has(new_side.media.value_or(Strings()), kind)) continue;
    assessment.add(assessment.new_case(new_side.side, kind, Change::regressed,
                                       fmt::format("{} takes {}, and {}'s /props says that it does not",
                                                   old_side.side, kind, new_side.side)));
    assessment.add_reason(new_side.side, Effect::limit, Ground::setting_lost,
                          "it no longer takes " + kind);  // --case may leave the case out
  }
}

bool same_experiment(const Side& a, const Side& b) {
  return a.command.args == b.command.args && a.command.env == b.command.env &&
         a.command.wrapper == b.command.wrapper && a.own_model == b.own_model;
}

// A rebuild that failed leaves the old binary in place, and a pass would then say nothing.
void warn_of_same(const Assessment& assessment, const Side& side, const std::string& what,
                  const char* more = "") {
  assessment.warn(FindingCode::same_build, what + more);
  assessment.add_reason(side.label, Effect::warning, Ground::same_build, what);
}

void compare_code(const Assessment& assessment, const Side& old_side, const Side& new_side,
                  const ServerInfo& old_info, const ServerInfo& new_info) {
  const auto address = [](const ServerInfo& info) {
    return replace_all(info.command, "//localhost:", "//127.0.0.1:");
  };
  const std::string both = fmt::format("{} and {}", old_side.label, new_side.label);
  if (old_side.url && address(old_info) == address(new_info) && old_side.own_model == new_side.own_model)
    return warn_of_same(assessment, new_side, both + " are the same server");
  const bool same = same_experiment(old_side, new_side);
  if (old_info.build.id.empty() || new_info.build.id.empty()) {
    const std::string& version = old_info.build.version;
    if (!version.empty() && version == new_info.build.version && old_info.settings == new_info.settings &&
        old_info.model_path == new_info.model_path)
      warn_of_same(assessment, new_side,
                   fmt::format("{} both call themselves {}, and show the same settings", both, version));
    return;
  }
  if (old_info.build.id != new_info.build.id || (!same && assessment.plan().ranks)) return;
  const std::string what = both + " are the same code (binary and libraries), ";
  if (same)
    return warn_of_same(assessment, new_side, what + "with the same flags", ", so any difference is noise");
  assessment.inform(FindingCode::same_build, what + "so only their flags, environment or model are compared");
}

void check_unchanged(const Assessment& assessment, const ServerInfo& info) {
  for (const Launch* arm : launches_of(assessment.run, assessment.model, Purpose::arm)) {
    if (arm->side != info.side || arm->build_id.empty() || info.build.id.empty() ||
        arm->build_id == info.build.id)
      continue;
    const std::string what = fmt::format("{}'s code changed during the run", info.side);
    assessment.add_finding(
        Severity::error, FindingCode::build_changed,
        fmt::format("{}: {} ran other files than preflight did. Let the rebuild finish, and run again", what,
                    assessment.arm_name(arm->id)));
    assessment.add_reason(info.side, Effect::error, Ground::build_changed, what);
    assessment.add_reason("", Effect::error, Ground::build_changed, what);  // no ranking holds either
    return;
  }
}

}  // namespace

void assess_builds(const Assessment& assessment) {
  const auto& sides = assessment.plan().sides_for(assessment.plan().model(assessment.model));
  const Side& baseline = sides.front();
  const ServerInfo* old_info = assessment.server(baseline.label);
  for (const auto& side : sides) {
    const ServerInfo* info = assessment.server(side.label);
    if (info == nullptr) continue;
    check_unchanged(assessment, *info);
    if (old_info == nullptr || info == old_info) continue;
    compare_code(assessment, baseline, side, *old_info, *info);
    compare_settings(assessment, *old_info, *info);
    check_variables(assessment, *info);
    check_media(assessment, *old_info, *info);
    check_sampler_flags(assessment, side, *old_info, *info);
  }
}

}  // namespace bracket
