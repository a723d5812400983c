#include "flows/job/release_sides.hpp"

#include "base/os/interrupt.hpp"
#include "engine/progress.hpp"
#include "llama/builds/backend.hpp"
#include "llama/builds/releases.hpp"
#include "llama/command_line/read_command.hpp"

namespace bracket {
namespace {

// A roster has each side once for every model.
std::map<std::string, std::vector<Side*>> sides_by_release(Plan& plan) {
  std::map<std::string, std::vector<Side*>> wanted;
  const auto add = [&](std::vector<Side>& sides) {
    for (Side& it : sides) {
      if (it.command.program.starts_with(k_release_prefix))
        wanted[it.command.program.substr(k_release_prefix.size())].push_back(&it);
    }
  };
  add(plan.sides);
  for (Model& model : plan.models) add(model.sides);
  return wanted;
}

void warn_of_other_origin(Plan& plan) {
  const Side* other = find_or_null(plan.sides, [](const Side& it) { return !it.release; });
  if (other != nullptr)
    plan.warnings.push_back(
        fmt::format("{} is not given as a release. If it was compiled with other options than upstream's, as "
                    "a build of your "
                    "own is, a difference may come from those and not from the code",
                    other->label));
}

}  // namespace

std::vector<Fd> download_sides(Plan& plan, const JobOptions& job) {
  const auto wanted = sides_by_release(plan);
  if (wanted.empty()) return {};
  catch_interrupts();
  const auto [backend, why] = choose_backend(job.source.backend, plan.sides);
  const Releases releases(backend, cache_folder());
  // A slip in one side must show before the other is downloaded.
  std::map<std::string, Releases::Resolved> resolved;
  for (const auto& it : wanted) resolved.emplace(it.first, releases.resolve(it.first));
  std::vector<Fd> holds;
  for (const auto& [ref, release] : resolved) {
    const Asset& asset = release.assets.server;
    const std::string note =
        fmt::format("release:{} is {}, {}{}", ref, asset.name, why,
                    asset.sha256.empty() ? "; it has no digest, so only its size is checked" : "");
    if (!release.warning.empty()) {
      Progress(false).say("warning: " + release.warning);
      plan.warnings.push_back(release.warning);
    }
    Progress progress(job.is_quiet);
    progress.begin(note);
    CachedBuild build = releases.get(release.number, progress.reporter());
    for (Side* side : wanted.at(ref)) {
      side->command = on_build(side->command, build.server);
      side->release = {release.number, backend.text(), asset.name};
      side->notes.push_back(note);
    }
    holds.push_back(std::move(build.hold));
  }
  warn_of_other_origin(plan);
  return holds;
}

Strings describe_downloads(Plan plan, const SourceOptions& options) {
  const auto wanted = sides_by_release(plan);
  if (wanted.empty()) return {};
  const ChosenBackend chosen = choose_backend(options.backend, plan.sides);
  return mapped(wanted, [&](const auto& it) {
    return fmt::format("release:{} would be the archive for {}, {}", it.first, chosen.backend.text(),
                       chosen.why);
  });
}

}  // namespace bracket
