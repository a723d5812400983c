#include "flows/job/git_sides.hpp"

#include "base/os/interrupt.hpp"
#include "engine/progress.hpp"
#include "flows/job/lock.hpp"
#include "llama/builds/build_cache.hpp"
#include "llama/builds/cache_folders.hpp"
#include "llama/builds/cmake_cache.hpp"
#include "llama/command_line/read_command.hpp"

namespace bracket {
namespace {

std::string ref_of(const Side& side) {
  const std::string& program = side.command.program;
  return program.starts_with(k_git_prefix) ? program.substr(k_git_prefix.size()) : "";
}

// A roster has each side once for every model.
struct SidesBySource {
  std::vector<Side*> unbuilt;
  Strings refs;
  Strings programs;  // of the others that are on this machine
  std::string repo;  // that the first of those came from
};

SidesBySource sort_sides(Plan& plan) {
  SidesBySource sorted;
  std::map<std::string, std::string> repos;
  const auto sort = [&](std::vector<Side>& sides) {
    for (Side& side : sides) {
      const std::string& program = side.command.program;
      if (!ref_of(side).empty()) {
        sorted.unbuilt.push_back(&side);
        add_once(sorted.refs, ref_of(side));
      } else if (side.is_local() && side.commit.empty() && !side.release && !is_unbuilt(program)) {
        if (!repos.contains(program)) repos[program] = build_around(program).value_or(UsersBuild()).source;
        side.repo = fs::exists(fs::path(repos[program]) / ".git") ? repos[program] : "";
        add_once(sorted.programs, program);
        if (sorted.repo.empty()) sorted.repo = side.repo;
      }
    }
  };
  sort(plan.sides);
  for (Model& model : plan.models) sort(model.sides);
  return sorted;
}

Repository repository_for(const SidesBySource& sides, const SourceOptions& options) {
  if (options.repo.empty() && sides.repo.empty())
    throw InputError("git:{} needs a clone to be built from; add --repo ~/llama.cpp, or wherever yours is",
                     sides.refs[0]);
  return {options.repo.empty() ? sides.repo : options.repo, cache_folder()};
}

}  // namespace

std::string pull_request_warning(const std::string& ref) {
  if (!is_pull_request(ref)) return "";
  return fmt::format(
      "{} is someone else's code. Building it runs that code as you, with your files and keys, and so does "
      "serving with it",
      ref);
}

void note_source(Side& side, const std::string& repo, const std::string& commit, const Recipe& recipe) {
  side.repo = repo;
  side.commit = commit;
  side.cmake_args = recipe.cmake_args;
  side.build_command = recipe.command;
}

std::vector<Fd> hold_given_builds(const Plan& plan) {
  Strings paths;
  for (const Model& model : plan.models) {
    for (const Side& side : plan.sides_for(model)) {
      add_once(paths, side.command.program);
      for (const auto& folder : split(variable(side.command.env, "LD_LIBRARY_PATH"), ':'))
        add_once(paths, folder);
    }
  }
  return hold_builds(paths);
}

std::vector<Fd> build_sides(Plan& plan, const JobOptions& job) {
  const SidesBySource sides = sort_sides(plan);
  if (sides.refs.empty()) return {};
  catch_interrupts();
  const Repository repository = repository_for(sides, job.source);
  const Recipe recipe = choose_recipe(job.source, repository.path(), sides.programs);
  const BuildCache cache(repository, recipe, cache_folder());
  const Strings commits = mapped(sides.refs, [&](const std::string& it) { return repository.resolve(it); });

  Progress progress(job.is_quiet);
  const auto say = [&](const std::string& text) { progress.say(text); };
  const Fd lock = take_lock(plan, job, say);
  std::vector<Fd> holds;
  for (std::size_t i = 0; i < commits.size(); ++i) {
    const std::string& ref = sides.refs[i];
    const std::string note = fmt::format("git:{} is {} ({}), built {}", ref, short_hash(commits[i]),
                                         shorten(repository.subject(commits[i]), 80), recipe.note);
    say(note);
    const std::string warning = pull_request_warning(ref);
    if (!warning.empty()) Progress(false).say("warning: " + warning);
    CachedBuild build = cache.get(commits[i], {say, say});
    for (Side* side : filtered(sides.unbuilt, [&](const Side* it) { return ref_of(*it) == ref; })) {
      side->command = on_build(side->command, build.server);
      note_source(*side, repository.path(), commits[i], recipe);
      side->notes.push_back(note);
      if (!warning.empty()) side->notes.push_back(warning);
    }
    holds.push_back(std::move(build.hold));
  }
  return holds;
}

Strings describe_builds(Plan plan, const SourceOptions& options) {
  const SidesBySource sides = sort_sides(plan);
  if (sides.refs.empty()) return {};
  const Repository repository = repository_for(sides, options);
  const Recipe recipe = choose_recipe(options, repository.path(), sides.programs);
  return mapped(sides.refs, [&](const std::string& ref) {
    return is_pull_request(ref) ? fmt::format("git:{} would be fetched, and built {}. {}", ref, recipe.note,
                                              pull_request_warning(ref))
                                : fmt::format("git:{} is {}, and would be built {}", ref,
                                              short_hash(repository.resolve(ref)), recipe.note);
  });
}

}  // namespace bracket
