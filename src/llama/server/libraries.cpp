#include "llama/server/libraries.hpp"

#include "base/lists.hpp"
#include "base/os/elf.hpp"
#include "llama/command_line/side.hpp"
#include "llama/server/invocation.hpp"

namespace bracket {
namespace {

struct Resolution {
  Strings missing;
  std::vector<fs::path> llama_libraries;
};

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

fs::path build_root(const fs::path& program) {
  const fs::path folder = real_path(program).parent_path();
  return folder.filename() == "bin" ? folder.parent_path() : folder;
}

bool holds_llama_library(const fs::path& folder) {
  // It is asked at every launch, of folders that may hold thousands of files.
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (is_llama_library(entry->path())) return true;
  }
  return false;
}

// The loader lists the libraries and never runs the program.
Resolution resolve(const fs::path& program, const std::string& loader, Environment env) {
  env["LD_TRACE_LOADED_OBJECTS"] = "1";
  Resolution resolution;
  for (const auto& line : split(output_of({{loader, program.string()}, env, "/"}, 10).value_or(""), '\n')) {
    const auto arrow = line.find(" => ");
    if (arrow == std::string::npos) continue;
    const std::string target = line.substr(arrow + 4, line.rfind(" (0x") - arrow - 4);
    if (target == "not found") {
      add_once(resolution.missing, std::string(trim(line.substr(0, arrow))));
    } else if (is_llama_library(target)) {
      resolution.llama_libraries.push_back(real_path(fs::path("/") / target));
    }
  }
  return resolution;
}

// Every CMake build ends its RUNPATH with an empty entry, which stands for the present folder. That matters
// only where the folder has something to load.
bool holds_strangers(const fs::path& start, const fs::path& program) {
  return !has(own_library_folders(program), start.string()) &&
         std::ranges::any_of(list_folder(start), [](const fs::path& it) {
           return base_name(it).starts_with("lib") && contains(base_name(it), ".so");
         });
}

// One message for each kind of fault, because a source build repeats it in every library.
void check_search_paths(const std::vector<fs::path>& files, const fs::path& start,
                        std::vector<LibraryProblem>& problems) {
  Strings with_empty_entry;
  Strings with_lost_folder;
  Strings lost_folders;
  for (const auto& file : files) {
    const auto search_path = read_elf(file).value_or(ElfInfo()).search_path;
    if (!search_path || search_path->empty()) continue;
    for (const auto& entry : split(*search_path, ':')) {
      const std::string origin = file.parent_path().string();
      const std::string folder = replace_all(replace_all(entry, "${ORIGIN}", origin), "$ORIGIN", origin);
      if (entry.empty()) {
        add_once(with_empty_entry, base_name(file));
      } else if (!contains(folder, "$") && !is_folder(fs::path("/") / folder)) {
        add_once(with_lost_folder, base_name(file));
        add_once(lost_folders, entry);
      }
    }
  }
  constexpr std::string_view k_remedy =
      "Rebuild with -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON, or set it with patchelf --set-rpath";
  if (!with_empty_entry.empty() && holds_strangers(start, files.front())) {
    problems.push_back(
        {false, fmt::format("the RUNPATH of {} has an empty entry, so it can load the libraries in {}, where "
                            "it is started. Start it from another folder",
                            join(with_empty_entry, ", "), start.string())});
  }
  if (!lost_folders.empty()) {
    problems.push_back(
        {false, fmt::format("the RUNPATH of {} names {}, which does not exist: the build was moved, or made "
                            "in a container. {}",
                            join(with_lost_folder, ", "), join(lost_folders, ", "), k_remedy)});
  }
}

std::map<std::string, Strings> foreign_by_folder(const Resolution& resolution, const fs::path& root) {
  std::map<std::string, Strings> foreign;
  for (const auto& library : resolution.llama_libraries) {
    if (!library.string().starts_with((root / "").string()))
      foreign[library.parent_path().string()].push_back(library.filename().string());
  }
  return foreign;
}

}  // namespace

bool is_llama_library(const fs::path& path) {
  const std::string name = base_name(path);
  return contains(name, ".so") &&
         (name.starts_with("libllama") || name.starts_with("libggml") || name.starts_with("libmtmd"));
}

Strings own_library_folders(const fs::path& program) {
  const fs::path root = build_root(program);
  Strings folders;
  if (root == "/usr" || root == "/") return folders;
  // Mainline builds into bin/ and installs into lib/; the fork leaves each library where it was compiled.
  for (const fs::path& folder : {real_path(program).parent_path(), root / "lib", root / "lib64", root / "src",
                                 root / "ggml/src", root / "common", root / "examples/mtmd"}) {
    if (holds_llama_library(folder)) add_once(folders, folder.string());
  }
  return folders;
}

std::vector<LibraryProblem> check_libraries(const Command& command, const Environment& outer) {
  const fs::path program = real_path(command.program);
  const auto elf = read_elf(program);
  if (!elf || elf->interpreter.empty()) return {};
  if (!is_file(elf->interpreter))
    return {{true,
             fmt::format("its loader {} does not exist, so it was built for another system. Rebuild it here",
                         elf->interpreter)}};
  const Resolution by_itself = resolve(program, elf->interpreter, server_environment(command, outer));
  const Resolution in_run =
      resolve(program, elf->interpreter, server_environment(with_own_libraries(command, outer), outer));
  const auto own = own_library_folders(program);
  const std::string remedy =
      own.empty() ? "put the right folder first in LD_LIBRARY_PATH"
                  : fmt::format("start it with LD_LIBRARY_PATH={}", shell_quote(join(own, ":")));

  std::vector<LibraryProblem> problems;
  if (!in_run.missing.empty()) {
    problems.push_back(
        {true,
         fmt::format("the loader cannot find {} when it is started from /. Install what is missing, or {}",
                     join(in_run.missing, ", "), remedy)});
  } else if (!by_itself.missing.empty()) {
    problems.push_back(
        {false, fmt::format("by itself it cannot find {}. This run puts its own folder first; in service, {}",
                            join(by_itself.missing, ", "), remedy)});
  }
  const auto foreign_in_run = foreign_by_folder(in_run, build_root(program));
  for (const auto& [folder, libraries] : foreign_by_folder(by_itself, build_root(program))) {
    problems.push_back({false, foreign_in_run.contains(folder)
                                   ? fmt::format("it takes {} from another build's folder, {}, so that "
                                                 "build's code is what runs. To use its own, {}",
                                                 join(libraries, ", "), folder, remedy)
                                   : fmt::format("by itself it takes {} from another build's folder, {}. "
                                                 "This run puts its own folder first; in service, {}",
                                                 join(libraries, ", "), folder, remedy)});
  }
  std::vector<fs::path> files = in_run.llama_libraries;
  files.insert(files.begin(), program);
  check_search_paths(files, real_path(command.folder.empty() ? "." : command.folder), problems);
  return problems;
}

}  // namespace bracket
