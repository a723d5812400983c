#include "base/os/inspect.hpp"

#include <unistd.h>

#include <ctime>
#include <map>

#include "base/lists.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_table = 64U << 20U;

std::string text_of(pid_t pid, std::string_view name, std::size_t limit = k_largest_table) {
  return read_file(process_file(pid, name), limit).value_or("");
}

Strings columns_of(std::string_view line) {
  Strings columns = split(line, ' ');
  std::erase(columns, "");
  return columns;
}

Strings strings_of(pid_t pid, std::string_view name) {
  Strings strings = split(text_of(pid, name), '\0');
  if (strings.back().empty()) strings.pop_back();
  return strings;
}

std::string undeleted(std::string path) {
  constexpr std::string_view k_mark = " (deleted)";
  if (path.ends_with(k_mark)) path.resize(path.size() - k_mark.size());
  return path;
}

std::string target_of(const fs::path& link) {
  std::error_code ignored;
  return undeleted(fs::read_symlink(link, ignored));
}

// "interleave:0-1", or "default". The first mapping is the program's own, which no one gives a policy.
std::string memory_policy_of(pid_t pid) {
  const Strings columns = columns_of(split(text_of(pid, "numa_maps", 256), '\n')[0]);
  return columns.size() > 1 ? columns[1] : "";
}

struct MountEntry {
  std::string device;
  std::string root;  // the part of the device that is mounted
  std::string place;
};

std::vector<MountEntry> mounts_of(pid_t pid) {
  const auto folder = [](const std::string& it) { return it == "/" ? "" : replace_all(it, "\\040", " "); };
  std::vector<MountEntry> mounts;
  for (const auto& line : split(text_of(pid, "mountinfo"), '\n')) {
    if (const Strings columns = columns_of(line); columns.size() > 4)
      mounts.push_back({columns[2], folder(columns[3]), folder(columns[4])});
  }
  return mounts;
}

}  // namespace

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  for (const fs::path& entry : list_folder("/proc")) {
    if (const auto pid = to_number(base_name(entry))) pids.push_back(static_cast<pid_t>(*pid));
  }
  std::ranges::sort(pids);
  return pids;
}

fs::path process_file(pid_t pid, std::string_view name) {
  return fmt::format("/proc/{}/{}", pid, name);
}

ProcessStatus status_of(pid_t pid) {
  const std::string text = text_of(pid, "stat");
  const auto name_end = text.rfind(')');
  const Strings columns = columns_of(text.substr(name_end + 1));
  if (columns.size() < 20) return {};
  const auto name = text.find('(') + 1;
  return {text.substr(name, name_end - name), columns[0][0], std::stoi(columns[1]), std::stoi(columns[16]),
          columns[19]};
}

bool is_running_process(pid_t pid) {
  const char state = status_of(pid).state;
  return state != 0 && state != 'Z';
}

double start_time_of(pid_t pid) {
  const double uptime_s = to_number(split(read_file("/proc/uptime", 100).value_or(""), ' ')[0]).value_or(0);
  return static_cast<double>(std::time(nullptr)) - uptime_s +
         (to_number(status_of(pid).started).value_or(0) / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

std::string status_field(pid_t pid, std::string_view name) {
  for (const auto& line : split(text_of(pid, "status"), '\n')) {
    if (line.starts_with(fmt::format("{}:", name))) return std::string(trim(line.substr(name.size() + 1)));
  }
  return "";
}

Strings words_of(pid_t pid) {
  return strings_of(pid, "cmdline");
}

Strings assignments_of(pid_t pid) {
  return strings_of(pid, "environ");
}

std::string program_of(pid_t pid) {
  return target_of(process_file(pid, "exe"));
}

std::string folder_of(pid_t pid) {
  return target_of(process_file(pid, "cwd"));
}

std::string path_from_here(pid_t pid, const std::string& path) {
  const auto is_it = [&](const std::string& here) {
    std::error_code ignored;
    return fs::equivalent(here, process_file(pid, "root" + path), ignored);
  };
  if (is_it(path)) return path;
  const auto ours = mounts_of(getpid());
  for (const MountEntry& theirs : mounts_of(pid)) {
    if (!(path + "/").starts_with(theirs.place + "/")) continue;
    const std::string on_device = theirs.root + path.substr(theirs.place.size());
    for (const MountEntry& it : ours) {
      if (it.device != theirs.device || !on_device.starts_with(it.root)) continue;
      if (std::string here = it.place + on_device.substr(it.root.size()); is_it(here)) return here;
    }
  }
  return "";
}

std::vector<MappedFile> mapped_files_of(pid_t pid) {
  std::vector<MappedFile> files;
  for (const auto& line : split(text_of(pid, "maps"), '\n')) {
    const auto start = line.find('/');
    if (start == std::string::npos) continue;
    const Strings columns = columns_of(line.substr(0, start));
    const std::string path = undeleted(line.substr(start));
    // map_files/ has no leading zeros.
    const Strings ends = mapped(split(columns[0], '-'), [](const std::string& it) {
      return it.substr(std::min(it.find_first_not_of('0'), it.size() - 1));
    });
    find_or_add(files, {path, join(ends, "-"), columns.back(), path != line.substr(start)},
                [&](const MappedFile& it) { return it.path == path; });
  }
  return files;
}

std::vector<int> ports_of(pid_t pid) {
  constexpr std::string_view k_listening = "0A";
  const Strings open_files = mapped(list_folder(process_file(pid, "fd")), target_of);
  std::vector<int> ports;
  for (const auto& line : split(text_of(pid, "net/tcp") + text_of(pid, "net/tcp6"), '\n')) {
    const Strings columns = columns_of(line);
    if (columns.size() < 10 || columns[3] != k_listening || !has(open_files, "socket:[" + columns[9] + "]"))
      continue;
    add_once(ports, std::stoi(columns[1].substr(columns[1].find(':') + 1), nullptr, 16));
  }
  return ports;
}

Strings placement_of(pid_t pid) {
  static const std::map<std::string, std::string> k_numactl = {{"interleave", "--interleave="},
                                                               {"bind", "--membind="},
                                                               {"prefer", "--preferred="},
                                                               {"local", "--localalloc"}};
  Strings words;
  if (const std::string cores = status_field(pid, "Cpus_allowed_list");
      !cores.empty() && cores != status_field(getpid(), "Cpus_allowed_list"))
    words = {"taskset", "-c", cores};
  const std::string policy = memory_policy_of(pid);
  const auto colon = std::min(policy.find(':'), policy.size());
  if (const auto flag = k_numactl.find(policy.substr(0, std::min(colon, policy.find('='))));
      flag != k_numactl.end() && policy != memory_policy_of(getpid()))
    append(words, {"numactl", flag->second + policy.substr(std::min(colon + 1, policy.size()))});
  // Only root could raise it.
  if (const int lower_by = status_of(pid).nice - status_of(getpid()).nice; lower_by > 0)
    append(words, {"nice", "-n", std::to_string(lower_by)});
  return words;
}

}  // namespace bracket
