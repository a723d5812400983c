#include "unattended/skip.hpp"

#include "analysis/analyze.hpp"
#include "record/results.hpp"
#include "record/run_folder.hpp"
#include "unattended/origin.hpp"
#include "util/error.hpp"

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
  for (const auto& it : manifest.services) {
    const std::string& program = manifest.plan.side(it.side, manifest.plan.model(it.model)).command.program;
    if (std::error_code ignored;
        it.build.id.empty() || !fs::equivalent(it.build.files[0].path, program, ignored))
      return "the build that the command of " + it.side + " starts";
  }
  return "";
}

}  // namespace

EarlierRun find_unchanged_run(const fs::path& results, const Manifest& wanted, FileHashes& hashes) {
  if (std::string part = unseen_part(wanted); !part.empty()) return {.obstacle = std::move(part)};
  for (const auto& [folder, manifest] : stored_runs(results)) {
    if (manifest.origin.plan_key != wanted.origin.plan_key ||
        what_changed(manifest, wanted.origin.files, wanted.host, hashes))
      continue;
    if (std::string part = unseen_part(manifest); !part.empty()) return {.obstacle = std::move(part)};
    // A side that did not start may have lacked a library, or memory, that it has now.
    if (manifest.services.size() < manifest.plan.sides.size() * manifest.plan.models.size()) continue;
    try {
      const Run run = load_run(folder);
      // What could not be measured once may be measurable now.
      if (Report report = analyze(run); run.is_finished() && report.verdict != Verdict::error)
        return {std::move(report)};
    } catch (const InputError&) {
      continue;
    }
  }
  return {};
}

}  // namespace bracket
