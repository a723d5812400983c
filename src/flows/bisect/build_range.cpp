#include "flows/bisect/build_range.hpp"

#include "base/error.hpp"
#include "flows/job/git_sides.hpp"
#include "llama/builds/repository.hpp"
#include "llama/command_line/read_command.hpp"

namespace bracket {
namespace {

ReadyBuild ready_build(const char* flag, const std::string& name) {
  const std::string path = absolute_path(name);
  if (!is_folder(path) && !is_file(path))
    throw InputError("{} '{}' does not exist; give a build folder, or its llama-server", flag, name);
  try {
    return {name, on_build({}, path).program};
  } catch (const InputError& error) {
    throw InputError("{}: {}", flag, error.what());
  }
}

// The end of the list where there is no such server in it.
auto place_among(const std::vector<ReadyBuild>& builds, const std::string& server) {
  return std::ranges::find_if(builds, [&](const ReadyBuild& it) {
    std::error_code ignored;
    return base_name(it.server) == base_name(server) &&
           fs::equivalent(fs::path(it.server).parent_path(), fs::path(server).parent_path(), ignored);
  });
}

BuildRange among_ready_builds(const TypedEnds& typed, const std::vector<KnownEnd>& known) {
  std::vector<ReadyBuild> builds;
  for (const auto& name : typed.builds) {
    ReadyBuild build = ready_build("--builds", name);
    if (place_among(builds, build.server) == builds.end()) builds.push_back(std::move(build));
  }
  // One that the list lacks goes before it, or after it.
  const auto end_at = [&](const char* flag, const std::string& name, std::size_t side) {
    const std::string server = !name.empty()   ? ready_build(flag, name).server
                               : known.empty() ? ""
                                               : known[side].side.command.program;
    if (const auto found = place_among(builds, server); found != builds.end()) return found->name;
    if (!name.empty()) builds.insert(side == 0 ? builds.begin() : builds.end(), {name, server});
    return (side == 0 ? builds.front() : builds.back()).name;
  };
  BuildRange build_range{.good = end_at("--good", typed.good, 0)};
  build_range.bad = end_at("--bad", typed.bad, 1);
  const auto first = std::ranges::find(builds, build_range.good, &ReadyBuild::name);
  const auto last = std::ranges::find(builds, build_range.bad, &ReadyBuild::name);
  if (first == last)
    throw InputError("'{}' is both the good and the bad build; list the good and the bad one in --builds too",
                     first->name);
  if (first > last)
    throw InputError("the good build '{}' comes after the bad one, '{}'; give --builds oldest first",
                     first->name, last->name);
  build_range.ready.assign(first, last + 1);
  return build_range;
}

// A server calls itself "b9222-3f2a9c1". The number is no tag in a fork or a package, so only the hash
// counts.
std::string commit_of(const Repository& repository, const KnownEnd& end, const char* flag,
                      Strings& warnings) {
  if (!end.side.commit.empty()) return repository.resolve(end.side.commit);
  if (end.side.release) return repository.resolve(tag_of(end.number));
  const std::string hash = end.version.substr(end.version.rfind('-') + 1);
  const bool is_hash = hash.size() >= 7 && hash.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (const auto commit = is_hash ? repository.find(hash) : std::nullopt) return *commit;
  if (!is_hash && is_folder(end.side.repo)) {
    const FileStatus built = file_status(end.side.command.program).value_or(FileStatus());
    const auto head = Repository(end.side.repo, cache_folder())
                          .find(fmt::format("HEAD@{{{} +0000}}", built.written.tv_sec));
    if (head && repository.find(*head)) {
      warnings.push_back(
          fmt::format("{} does not name its commit, so it is taken to be {}, which was checked out when it "
                      "was built; {} overrules that",
                      end.side.label, short_hash(*head), flag));
      return *head;
    }
  }
  throw InputError("the run does not tell which commit of {} its side {} is{}; add {} REF, such as a tag",
                   repository.path().string(), end.side.label,
                   end.version.empty() ? "" : " (it calls itself " + end.version + ")", flag);
}

BuildRange among_commits(const TypedEnds& typed, const SourceOptions& source,
                         const std::vector<KnownEnd>& known) {
  std::string clone = source.repo;
  Strings programs;
  std::optional<Recipe> earlier;
  for (const KnownEnd& it : std::vector(known.rbegin(), known.rend())) {
    if (clone.empty()) clone = it.side.repo;
    if (it.side.commit.empty() && !it.side.release) programs.push_back(it.side.command.program);
    if (!it.side.commit.empty() && !earlier)
      earlier = Recipe{it.side.cmake_args, it.side.build_command, "as in that run"};
  }
  if (clone.empty())
    throw InputError(
        "there is nothing to search in; add --repo with your clone of llama.cpp, or --builds with build "
        "folders, or give prebuilt ones, as in --good release:b9100 --bad release:b9222");
  if (known.empty() && (typed.good.empty() || typed.bad.empty()))
    throw InputError("{} is required; give a commit, tag or branch, as in --good b9100 --bad master",
                     typed.good.empty() ? "--good" : "--bad");
  const Repository repository(clone, cache_folder());
  const bool is_told = !source.build_command.empty() || !source.cmake_args.empty();
  BuildRange build_range{
      .repo = repository.path(),
      .recipe = earlier && !is_told ? *earlier : choose_recipe(source, repository.path(), programs)};
  const auto end_at = [&](const char* flag, std::string ref, std::size_t side) {
    if (ref.empty()) return commit_of(repository, known[side], flag, build_range.warnings);
    if (ref.starts_with(k_git_prefix)) ref.erase(0, k_git_prefix.size());
    if (is_pull_request(ref)) build_range.warnings.push_back(pull_request_warning(ref));
    return repository.resolve(ref);
  };
  build_range.good = end_at("--good", typed.good, 0);
  build_range.bad = end_at("--bad", typed.bad, 1);
  return build_range;
}

}  // namespace

BuildRange choose_build_range(const TypedEnds& typed, const SourceOptions& source,
                              const std::vector<KnownEnd>& known) {
  if (const auto prebuilt = typed.builds.empty() ? among_prebuilt(typed, source, known) : std::nullopt)
    return *prebuilt;
  if (!known.empty() && !known.back().side.is_local())
    throw InputError(
        "the run's side {} is {}, so no other build can take its place; use --good and --bad, with the "
        "server's flags after --",
        known.back().side.label,
        known.back().side.url ? "a running server"
                              : "started through " + base_name(known.back().side.command.program));
  if (typed.builds.empty()) return among_commits(typed, source, known);
  if (!source.repo.empty() || !source.build_command.empty() || !source.cmake_args.empty())
    throw InputError(
        "--builds are ready, so nothing is built; remove it, or remove --repo, --cmake-args and "
        "--build-command");
  return among_ready_builds(typed, known);
}

}  // namespace bracket
