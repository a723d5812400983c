#include "flows/job/skip.hpp"

#include "base/error.hpp"
#include "data/store/results.hpp"
#include "data/store/run_folder.hpp"
#include "flows/job/start_state.hpp"
#include "report/analyze.hpp"

namespace bracket {
namespace {

// A script, a container or a URL can come to run other code with no file of ours changing.
std::string unseen_part(const Manifest& manifest) {
  for (const auto& model : manifest.plan.models) {
    for (const auto& side : manifest.plan.sides_for(model)) {
      if (!side.is_local()) return "the build behind " + side.label;
      if (served_model(side, model).empty() && model.checks.loads_model())
        return "the model of " + side.label;
    }
  }
  for (const auto& it : manifest.servers) {
    const std::string& program = manifest.plan.side(it.side, manifest.plan.model(it.model)).command.program;
    if (std::error_code ignored;
        it.build.id.empty() || !fs::equivalent(it.build.files[0].path, program, ignored))
      return "the build that the command of " + it.side + " starts";
  }
  return "";
}

}  // namespace

EarlierRun find_unchanged_run(const CheckList& checks, const fs::path& results, const Manifest& wanted,
                              FileHashes& hashes) {
  if (std::string part = unseen_part(wanted); !part.empty()) return {.obstacle = std::move(part)};
  for (const auto& [folder, manifest] : stored_runs(checks.codec(), results)) {
    // A new driver or kernel can break a build that has not changed.
    if (manifest.start_state.plan_key != wanted.start_state.plan_key ||
        manifest.host.gpu_driver != wanted.host.gpu_driver || manifest.host.system != wanted.host.system ||
        what_changed(manifest, wanted.start_state.files, wanted.host, hashes))
      continue;
    if (std::string part = unseen_part(manifest); !part.empty()) return {.obstacle = std::move(part)};
    // A side that did not start may have lacked a library, or memory, that it has now.
    if (manifest.servers.size() < manifest.plan.sides.size() * manifest.plan.models.size()) continue;
    try {
      const Run run = load_run(checks.codec(), folder);
      Report report = analyze(checks, run);
      // What could not be measured once, or not be decided, may be so tonight.
      if (!run.is_finished() || report.verdict == Verdict::error) continue;
      return report.verdict == Verdict::inconclusive ? EarlierRun() : EarlierRun{std::move(report)};
    } catch (const InputError&) {
      continue;
    }
  }
  return {};
}

}  // namespace bracket
