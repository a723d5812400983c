#include "source/build_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "command/shell.hpp"
#include "server/identity.hpp"
#include "source/tool_run.hpp"
#include "util/clock.hpp"
#include "util/interrupt.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

constexpr const char* k_limit_variable = "LLAMA_BRACKET_BUILD_CACHE";
constexpr const char* k_default_limit = "20G";
constexpr const char* k_built_server = "build/bin/llama-server";
// It is written last, holds the folder's size, and has the time of its last use.
constexpr const char* k_built_mark = "build/.llama-bracket-built";

std::uintmax_t limit_bytes() {
  const std::string given = variable(current_environment(), k_limit_variable);
  return static_cast<std::uintmax_t>(parse_mib(k_limit_variable, given.empty() ? k_default_limit : given) *
                                     (1U << 20U));
}

fs::path beside(fs::path folder, const char* extension) {
  return folder += extension;
}

Fd open_claim(const fs::path& folder) {
  Fd file(open(beside(folder, ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file)
    throw RunError("cannot write in '{}': {}; set XDG_CACHE_HOME to a folder with room",
                   folder.parent_path().string(), last_error());
  return file;
}

bool is_built(const fs::path& folder) {
  return is_file(folder / k_built_mark) && is_program(folder / k_built_server);
}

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
  append(configure, recipe.cmake_args);
  return {configure, {"cmake", "--build", "build", "--config", "Release", "--target", "llama-server"}};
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
      m_limit_bytes(limit_bytes()) {
  std::error_code ignored;  // the first use tells of it
  fs::create_directories(m_builds, ignored);
}

fs::path BuildCache::folder_of(const std::string& commit) const {
  Strings key = m_recipe.cmake_args;
  append(key, {commit, m_recipe.command});
  // A script of the user's may be edited between two runs.
  for (const auto& word : split(m_recipe.command, ' ')) {
    const std::string file = expand_home(replace_all(replace_all(word, "'", ""), "\"", ""));
    if (file.starts_with('/') && is_file(file)) key.push_back(read_file(file, 1U << 16U).value_or(""));
  }
  for (const char* name :
       {"CC", "CXX", "CUDACXX", "HIPCXX", "CFLAGS", "CXXFLAGS", "CUDAFLAGS", "CUDAARCHS", "LDFLAGS"})
    key.push_back(variable(current_environment(), name));
  return m_builds / fmt::format("{}-{}", short_hash(commit), sha256(join(key, "\n")).substr(0, 12));
}

CachedBuild BuildCache::get(const std::string& commit,
                            const std::function<void(const std::string&)>& say) const {
  const fs::path folder = folder_of(commit);
  CachedBuild found{folder / k_built_server, open_claim(folder)};
  const auto claim = [&](int how) {
    return flock(found.hold.get(), how | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  };
  // Another run may be building the same.
  while (!claim(LOCK_SH) || !is_built(folder)) {
    if (interrupted()) throw RunError("it was interrupted");
    if (!claim(LOCK_EX)) {
      pause_for(0.2);
    } else if (!is_built(folder)) {
      say(fmt::format("building {}; log: {}", short_hash(commit), beside(folder, ".log").string()));
      const double start_s = now_s();
      build(commit, folder);
      say(fmt::format("built {} in {}", short_hash(commit), format_seconds(now_s() - start_s)));
    }
  }
  fs::last_write_time(folder / k_built_mark, fs::file_time_type::clock::now());
  keep_to_limit();
  return found;
}

void BuildCache::build(const std::string& commit, const fs::path& folder) const {
  const fs::path log = beside(folder, ".log");
  const auto commands = build_commands(m_recipe);
  const std::string heading = join(
      mapped(commands, [](const Strings& it) { return "$ " + join(mapped(it, shell_quote), " ") + "\n"; }),
      "");
  write_file(log, heading);
  fs::remove_all(folder);
  m_repository.check_out(commit, folder);
  std::string problem;
  for (const Strings& command : commands) {
    const Exit exit = run_tool(command, build_environment(folder), folder, log);
    if (exit.succeeded()) continue;
    problem = first_build_error(read_file(log, 256U << 20U, heading.size()).value_or(""));
    if (problem.empty()) problem = "the build " + describe(exit);
    break;
  }
  if (problem.empty() && !is_program(folder / k_built_server))
    problem = fmt::format("the build left no {}", k_built_server);
  if (problem.empty()) return write_file(folder / k_built_mark, std::to_string(drop_object_files(folder)));
  fs::remove_all(folder);
  if (contains(problem, "No space left"))
    throw RunError("the disk is full; make room in {}, or set XDG_CACHE_HOME", m_builds.string());
  throw BuildError(commit, replace_all(problem, (folder / "").string(), ""), log);
}

void BuildCache::keep_to_limit() const {
  auto folders = filtered(list_folder(m_builds), is_folder);
  std::ranges::sort(folders, std::greater(), [](const fs::path& it) {
    std::error_code ignored;
    return fs::last_write_time(it / k_built_mark, ignored);
  });
  double bytes = 0;
  for (const fs::path& folder : folders) {
    bytes += to_number(read_file(folder / k_built_mark, 32).value_or("")).value_or(0);
    // One with no mark was broken off, unless it is being built just now.
    if (bytes <= static_cast<double>(m_limit_bytes) && is_built(folder)) continue;
    const Fd claim = open_claim(folder);
    if (flock(claim.get(), LOCK_EX | LOCK_NB) != 0) continue;
    std::error_code ignored;
    for (const fs::path& it : {folder / k_built_mark, folder, beside(folder, ".log")})
      fs::remove_all(it, ignored);
  }
}

}  // namespace bracket
