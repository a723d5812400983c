#include "flows/job/running_sides.hpp"

#include "base/error.hpp"
#include "base/os/inspect.hpp"
#include "base/os/interrupt.hpp"
#include "base/os/terminal.hpp"
#include "base/units.hpp"
#include "llama/builds/cache_folders.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_process.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/side.hpp"
#include "llama/server/gpu.hpp"
#include "llama/server/host.hpp"
#include "llama/server/identity.hpp"
#include "llama/server/libraries.hpp"

namespace bracket {
namespace {

// The binary, or one of its llama libraries.
struct CodeFile {
  std::string path;
  std::string source;  // from which what runs can still be read; empty when from nowhere
};

bool is_still_running(const LiveServer& live) {
  return is_running_process(live.pid) && status_of(live.pid).started == live.started;
}

bool is_written_since(const std::string& path, Pid pid) {
  constexpr double k_slack_s = 2;  // the time of booting is known only to a second
  const auto status = file_status(path);
  return !status || static_cast<double>(status->written.tv_sec) > start_time_of(pid) + k_slack_s;
}

bool has_inode(const std::string& path, const std::string& inode) {
  const auto status = file_status(path);
  return status && std::to_string(status->inode) == inode;
}

std::vector<CodeFile> code_of(Pid pid, const std::string& program) {
  std::vector<CodeFile> files;
  if (program_of(pid) != program) {
    // It is another user's, or a script, so only the files' times tell.
    Strings paths = {program};
    for (const auto& folder : own_library_folders(program)) {
      for (const fs::path& it : filtered(list_folder(folder), is_llama_library)) paths.push_back(it);
    }
    return mapped(paths, [&](const std::string& it) {
      return CodeFile{it, is_written_since(it, pid) ? "" : it};
    });
  }
  for (const MappedFile& it : mapped_files_of(pid)) {
    if (it.path != program && !is_llama_library(it.path)) continue;
    const std::string kept = process_file(pid, it.path == program ? "exe" : "map_files/" + it.range);
    const std::string in_its_root = process_file(pid, "root" + it.path);
    // A library that is written over in place changes under the server's feet too.
    const std::string source = has_inode(it.path, it.inode) && !it.is_deleted ? it.path
                               : !it.is_deleted && is_file(in_its_root)       ? in_its_root
                               : read_file(kept, 1)                           ? kept
                                                                              : "";
    files.insert(it.path == program ? files.begin() : files.end(), {it.path, source});
  }
  return files;
}

// A rebuild may leave libllama.so.0.0.9222 where it is, and point libllama.so.0 at another file.
bool is_as_it_was(const CodeFile& file) {
  const std::string& path = file.path;
  std::error_code ignored;
  const std::string link = path.substr(0, path.find('.', path.rfind(".so.") + 4));
  return file.source == path && (!contains(base_name(path), ".so.") || !fs::exists(link, ignored) ||
                                 fs::equivalent(link, path, ignored));
}

// A library is asked for as libllama.so.0 or libllama.so.
std::uintmax_t copy_code(const std::vector<CodeFile>& files, const fs::path& folder) {
  const fs::path server = folder / k_cached_server;
  fs::create_directories(server.parent_path());
  std::uintmax_t bytes = 0;
  for (const CodeFile& it : files) {
    const fs::path copy = &it == files.data() ? server : server.parent_path() / base_name(it.path);
    fs::copy_file(it.source, copy);
    fs::last_write_time(copy, fs::last_write_time(it.source));
    bytes += fs::file_size(copy);
    std::error_code ignored;
    for (fs::path link = copy; contains(base_name(link), ".so.");)
      fs::create_symlink(copy.filename(), link.replace_extension(), ignored);
  }
  return bytes;
}

Fd move_to_copy(Side& side, const std::vector<CodeFile>& files, FileHashes& hashes) {
  const std::string id = build_id_of(mapped(files, [&](const CodeFile& it) { return hashes.of(it.source); }));
  if (id.empty())
    throw RunError("your server ended while its code was being copied; start it, and run again");
  const fs::path folder = cached_folder(cache_folder() / "builds", id, id.substr(9));
  Fd hold = use_cached(folder, cache_limit_bytes(), [&] { return copy_code(files, folder); }).hold;
  // What else it has loaded may have been found relative to its old place.
  Strings folders = {(folder / k_cached_server).parent_path()};
  append(folders,
         split(variable(server_environment(side.command, current_environment()), "LD_LIBRARY_PATH"), ':'));
  for (const MappedFile& it : mapped_files_of(side.live->pid)) {
    const std::string own = fs::path(it.path).parent_path();
    if (contains(base_name(it.path), ".so") && !own.starts_with("/usr/lib") && !own.starts_with("/lib"))
      add_once(folders, path_from_here(side.live->pid, own));
  }
  std::erase(folders, "");
  side.command.env["LD_LIBRARY_PATH"] = join(folders, ":");
  side.command.program = folder / k_cached_server;
  side.live->build_id = id;
  return hold;
}

std::string on_unknown_commit(const Side& side) {
  Strings words = masked(side.command.args);
  take_leading_words(words);
  if (!side.own_model.empty()) append(words, {"-m", side.own_model});
  return fmt::format("{}COMMIT {}", k_git_prefix, join(mapped(words, shell_quote), " "));
}

// A restart would load the new file too, so that is the one to test.
bool has_other_model(const Side& side) {
  const auto models = filtered(mapped_files_of(side.live->pid),
                               [](const MappedFile& it) { return it.path.ends_with(".gguf"); });
  std::error_code ignored;
  return is_file(side.own_model) && !models.empty() &&
         std::ranges::none_of(models, [&](const MappedFile& it) {
           return !it.is_deleted &&
                  fs::equivalent(process_file(side.live->pid, "root" + it.path), side.own_model, ignored);
         });
}

std::vector<Pid> with_children(Pid server) {
  return filtered(all_processes(), [&](Pid it) { return it == server || status_of(it).parent == server; });
}

// Empty when a copy fits. A model that is mapped from its file is shared with the copy.
std::string shortage_beside(const Side& side) {
  const auto servers = with_children(side.live->pid);
  const auto gpus = visible_gpus(query_gpus(), server_environment(side.command, current_environment()));
  auto vram_mib = read_footprint(servers).vram_mib;
  // Some drivers do not say whose the memory is.
  if (!vram_mib && std::ranges::any_of(servers, has_gpu_open)) vram_mib = used_mib(gpus);
  if (const auto free = free_mib(gpus); free && vram_mib > *free)
    return fmt::format("holds {:.0f} MiB of VRAM, and {:.0f} MiB are free", *vram_mib, *free);
  const auto mib_of = [&](const char* field) {
    double mib = 0;
    for (const Pid pid : servers)
      mib += to_number(split(status_field(pid, field), ' ')[0]).value_or(0) / 1024;
    return mib;
  };
  const double own_mib = mib_of("RssAnon") + mib_of("RssShmem");
  const double free = free_ram_mib();
  return own_mib > free ? fmt::format("holds {:.0f} MiB of RAM, and {:.0f} MiB are free", own_mib, free) : "";
}

}  // namespace

std::vector<Fd> keep_running_code(Plan& plan, bool is_dry) {
  std::vector<Fd> holds;
  FileHashes hashes;
  const auto keep = [&](Side& side) {
    if (!side.live || !side.live->is_its_build || !side.is_local()) return;
    if (has_other_model(side))
      side.notes.push_back(fmt::format(
          "'{}' is another file than when your server loaded it; the copies load today's", side.own_model));
    const auto files = code_of(side.live->pid, side.command.program);
    if (std::ranges::all_of(files, is_as_it_was)) return;
    if (const CodeFile* lost = find_or_null(files, [](const CodeFile& it) { return it.source.empty(); }))
      throw InputError(
          "'{}' has been rebuilt since your server started, and only root can still read the old code. Run "
          "this with sudo, or have the old commit built again: `curl localhost:{}/props` has it under "
          "build_info, for --old {}",
          lost->path, side.live->port, shell_quote(on_unknown_commit(side)));
    side.notes.push_back(
        fmt::format("'{}' is no longer the code that your server runs, so {} uses a copy of that code",
                    std::ranges::find_if_not(files, is_as_it_was)->path, side.label));
    if (!is_dry) holds.push_back(move_to_copy(side, files, hashes));
  };
  std::ranges::for_each(plan.sides, keep);
  for (Model& model : plan.models) std::ranges::for_each(model.sides, keep);
  return holds;
}

void wait_for_room(const Plan& plan, const std::function<void(const std::string&)>& say) {
  for (const Side& side : plan.sides) {
    const auto shortage = [&] {
      return side.live && is_still_running(*side.live) ? shortage_beside(side) : "";
    };
    const std::string cause = shortage();
    if (cause.empty()) continue;
    const std::string problem =
        fmt::format("your server on port {} (process {}) {}, so a copy will not fit beside it",
                    side.live->port, side.live->pid, cause);
    if (!is_terminal(Standard::input) || !is_terminal(Standard::error))
      throw RunError("{}; stop it and resume this run, or have --before stop it and --after start it again",
                     problem);
    say(problem + ". Stop it now, and the run will begin; Ctrl-C gives up");
    while (!interrupted() && !shortage().empty()) pause_for(0.5);
    // The driver takes a moment to free its memory.
    pause_for(1);
    if (!interrupted()) say("there is room now. Remember to start your server again afterwards");
  }
}

}  // namespace bracket
