#include "llama/builds/cmake_cache.hpp"

#include <map>

#include "base/lists.hpp"

namespace bracket {
namespace {

constexpr const char* k_cmake_cache = "CMakeCache.txt";
constexpr std::size_t k_largest_cmake_file = 16U << 20U;

struct CacheEntry {
  std::string type;
  std::string value;
};
using CMakeCache = std::map<std::string, CacheEntry>;

// Lines are NAME:TYPE=VALUE.
CMakeCache read_cmake_cache(const fs::path& file) {
  CMakeCache cache;
  for (const auto& line : split(read_file(file, k_largest_cmake_file).value_or(""), '\n')) {
    const auto colon = line.find(':');
    const auto equals = line.find('=');
    if (colon >= equals || equals == std::string::npos || line.starts_with("//") || line.starts_with('#'))
      continue;
    std::string_view value = trim(std::string_view(line).substr(equals + 1));
    if (value.size() > 1 && value.starts_with('\'') && value.ends_with('\''))
      value = value.substr(1, value.size() - 2);
    cache[line.substr(0, colon)] = {line.substr(colon + 1, equals - colon - 1), std::string(value)};
  }
  return cache;
}

// From `option(NAME "help" ON)` and `set(NAME "value" CACHE ...)`. A default that is computed matches no
// value.
std::map<std::string, std::string> declared_defaults(const fs::path& source) {
  std::map<std::string, std::string> defaults;
  for (const char* file : {"CMakeLists.txt", "ggml/CMakeLists.txt"}) {
    for (const auto& whole : split(read_file(source / file, k_largest_cmake_file).value_or(""), '\n')) {
      const std::string line = whole.substr(0, whole.rfind(')') + 1);  // a comment may follow
      Strings words = split(replace_all(replace_all(replace_all(line, "(", " "), ")", " "), "\"", ""), ' ');
      std::erase(words, "");
      if (words.size() < 2) continue;
      if (words[0] == "option")
        defaults[words[1]] = trim(line).ends_with("\")") || words.size() == 2 ? "OFF" : words.back();
      if (words.size() > 3 && words[0] == "set" && words[3] == "CACHE" && !contains(line, "FORCE"))
        defaults[words[1]] = words[2];
    }
  }
  return defaults;
}

// CMake's own entries are mostly what it found. These are the ones that people set.
bool is_toolchain_choice(const std::string& name, const std::string& build_type) {
  const auto matches = [&](const char* pattern) { return matches_wildcards(pattern, name); };
  if (matches("CMAKE_*_FLAGS_*")) return lower(name).ends_with("_flags_" + lower(build_type));
  return std::ranges::any_of(
      std::array{"CMAKE_BUILD_TYPE", "CMAKE_*_COMPILER", "CMAKE_*_FLAGS", "CMAKE_*_ARCHITECTURES",
                 "CMAKE_TOOLCHAIN_FILE", "CMAKE_PREFIX_PATH", "CMAKE_*_COMPILER_LAUNCHER"},
      matches);
}

bool is_users_choice(const CMakeCache& cache, const std::string& name, const std::string& build_type) {
  const auto& [type, value] = cache.at(name);
  // Our build must stay in its own folder, and find its own libraries.
  if (value.empty() || value.ends_with("NOTFOUND") || contains(name, "INSTALL") ||
      contains(name, "OUTPUT_DIR") || name == "GGML_BACKEND_DIR" || is_one_of(type, {"INTERNAL", "STATIC"}))
    return false;
  if (name.starts_with("LLAMA_") && name.ends_with("UI")) return false;  // we build no web UI
  if (type == "UNINITIALIZED") return true;  // given with -D, and declared by nothing
  if (name.starts_with("CMAKE_")) return is_toolchain_choice(name, build_type);
  if (name.ends_with("_ROOT") || name == "CUDAToolkit_NVCC_EXECUTABLE") return true;
  return is_one_of(type, {"BOOL", "STRING"}) && !cache.contains(name + "-ADVANCED");
}

// A default that has changed since is part of what a commit does, so it is left to each commit.
UsersBuild read_build(const fs::path& folder) {
  CMakeCache cache = read_cmake_cache(folder / k_cmake_cache);
  UsersBuild build{folder, cache["CMAKE_HOME_DIRECTORY"].value};
  const std::string build_type = cache["CMAKE_BUILD_TYPE"].value;
  auto defaults = declared_defaults(build.source);
  // The build's note has room for only some, so the backend goes first.
  std::array<Strings, 3> by_interest;
  for (const auto& [name, entry] : cache) {
    if (!is_users_choice(cache, name, build_type) || defaults[name] == entry.value) continue;
    const bool is_set = entry.type == "UNINITIALIZED" || !contains(defaults[name], "${");
    by_interest.at(name.starts_with("CMAKE_") ? 1
                   : is_set                   ? 0
                                              : 2)
        .push_back(fmt::format("-D{}={}", name, entry.value));
  }
  for (const Strings& options : by_interest) append(build.options, options);
  return build;
}

}  // namespace

std::optional<UsersBuild> build_around(const fs::path& program) {
  std::error_code error;
  const fs::path folder = fs::canonical(program, error).parent_path();
  for (const fs::path& it : {folder, folder.parent_path()}) {
    if (!error && is_file(it / k_cmake_cache)) return read_build(it);
  }
  return std::nullopt;
}

std::optional<UsersBuild> build_inside(const fs::path& clone) {
  auto folders = list_folder(clone);
  append(folders, list_folder(clone / "build"));  // as some presets have it
  std::erase_if(folders, [](const fs::path& it) { return !is_file(it / k_cmake_cache); });
  if (folders.empty()) return std::nullopt;
  return read_build(std::ranges::max(folders, {}, [](const fs::path& it) {
    std::error_code ignored;
    const bool has_server = is_file(it / "bin/llama-server");
    return std::pair(has_server,
                     fs::last_write_time(it / (has_server ? "bin/llama-server" : k_cmake_cache), ignored));
  }));
}

}  // namespace bracket
