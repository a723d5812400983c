#include "llama/builds/build_cache.hpp"

#include "base/clock.hpp"
#include "base/lists.hpp"
#include "base/masking.hpp"
#include "base/units.hpp"
#include "llama/builds/command_inputs.hpp"
#include "llama/builds/tool_run.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/server/identity.hpp"

namespace bracket {
namespace {

// With a base folder, ccache sees that the worktrees of two commits hold the same file.
Environment build_environment(const fs::path& folder) {
  Environment env = tool_environment();
  env.emplace("CMAKE_BUILD_PARALLEL_LEVEL", std::to_string(usable_cores()));
  const auto ccache = find_on_path("ccache", variable(env, "PATH"));
  if (!ccache) return env;
  for (const char* language : {"C", "CXX", "CUDA", "HIP"})
    env.emplace(fmt::format("CMAKE_{}_COMPILER_LAUNCHER", language), *ccache);
  env["CCACHE_BASEDIR"] = folder;
  env["CCACHE_NOHASHDIR"] = "1";
  return env;
}

std::vector<Strings> build_commands(const Recipe& recipe) {
  if (!recipe.command.empty()) return {{"sh", "-c", recipe.command}};
  // Some older commits fail to configure without curl's headers, and only a download needs them.
  Strings configure = {"cmake", "-S", ".", "-B", "build", "--no-warn-unused-cli", "-DLLAMA_CURL=OFF"};
  // The web UI takes npm or a download, and some commits fail to build for it.
  for (const char* name : {"BUILD_UI", "BUILD_WEBUI", "USE_PREBUILT_UI", "USE_PREBUILT_WEBUI"})
    configure.push_back(fmt::format("-DLLAMA_{}=OFF", name));
  append(configure, recipe.cmake_args);
  return {configure, {"cmake", "--build", "build", "--config", "Release", "--target", "llama-server"}};
}

// The first error may not say so: a linker that cannot write dies of a bus error, or just "fails".
bool has_filled_disk(const fs::path& log, const fs::path& folder) {
  constexpr std::uintmax_t k_least_room = 16U << 20U;
  const std::string text = read_file(log, 256U << 20U).value_or("");
  std::error_code error;
  return contains(text, "No space left") || contains(text, "Disk quota exceeded") ||
         (fs::space(folder, error).available < k_least_room && !error);
}

// Gives the size of what is left.
std::uintmax_t drop_object_files(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  std::vector<fs::path> objects;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_regular_file()) continue;
    if (entry.path().extension() == ".o")
      objects.push_back(entry.path());
    else
      bytes += entry.file_size();
  }
  for (const fs::path& it : objects) fs::remove(it);
  return bytes;
}

}  // namespace

std::string first_build_error(std::string_view log) {
  Strings lines =
      mapped(split(strip_colour(log), '\n'), [](const std::string& it) { return std::string(trim(it)); });
  std::erase(lines, "");
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    // CMake gives the place, and the cause below it.
    if (line->starts_with("CMake Error") && line->ends_with(':') && line + 1 != lines.end())
      return shorten(*line + " " + line[1], 300);
    if (line->starts_with("CMake Error") ||
        (contains(lower(*line), "error:") && !contains(*line, "warning:")) ||
        contains(*line, "undefined reference") || contains(*line, "multiple definition") ||
        contains(*line, "*** No rule"))
      return shorten(*line, 300);
  }
  return lines.empty() ? "" : shorten(lines.back(), 300);
}

BuildCache::BuildCache(const Repository& repository, Recipe recipe, const fs::path& cache)
    : m_repository(repository),
      m_recipe(std::move(recipe)),
      m_builds(cache / "builds"),
      m_limit_bytes(cache_limit_bytes()) {}

fs::path BuildCache::folder_of(const std::string& commit) const {
  Strings key = m_recipe.cmake_args;
  append(key, {commit, m_recipe.command});
  append(key, inputs_of_command(m_recipe.command));
  for (const auto& name : build_variables()) key.push_back(variable(current_environment(), name));
  return cached_folder(m_builds, commit, sha256(join(key, "\n")));
}

CachedBuild BuildCache::get(const std::string& commit, const Reporter& reporter) const {
  const fs::path folder = folder_of(commit);
  return use_cached(folder, m_limit_bytes, [&] {
    reporter.say(fmt::format("building {}; log: {}", short_hash(commit), log_beside(folder).string()));
    const double start_s = now_s();
    const std::uintmax_t bytes = build(commit, folder);
    reporter.say(fmt::format("built {} in {}", short_hash(commit), format_seconds(now_s() - start_s)));
    return bytes;
  });
}

std::uintmax_t BuildCache::build(const std::string& commit, const fs::path& folder) const {
  const fs::path log = log_beside(folder);
  const auto commands = build_commands(m_recipe);
  std::string heading;
  for (const Strings& it : build_commands({m_recipe.cmake_args, masked_shell(m_recipe.command)}))
    heading += "$ " + masked(join(mapped(it, shell_quote), " ")) + "\n";
  write_file(log, heading);
  m_repository.check_out(commit, folder);
  std::string problem;
  for (const Strings& command : commands) {
    const Exit exit = run_tool(command, build_environment(folder), folder, log, known_secrets());
    if (exit.succeeded()) continue;
    problem = first_build_error(read_file(log, 256U << 20U, heading.size()).value_or(""));
    if (problem.empty()) problem = "the build " + describe(exit);
    break;
  }
  if (problem.empty() && !is_program(folder / k_cached_server))
    problem = fmt::format("the build left no {}", k_cached_server);
  if (problem.empty()) return drop_object_files(folder);
  if (has_filled_disk(log, folder))
    throw RunError("the disk is full; make room in {}, or set XDG_CACHE_HOME", m_builds.string());
  const std::string cause = "does not build: " + replace_all(problem, (folder / "").string(), "");
  throw BuildError(commit, fmt::format("{} {} (log: {})", short_hash(commit), cause, log.string()),
                   "it " + cause, log);
}

}  // namespace bracket
