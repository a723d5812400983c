#pragma once

#include <sys/types.h>

#include "util/files.hpp"
#include "util/text.hpp"

// What /proc tells of any process. Of one that is gone, or that is not ours to look into, the answer is
// empty.
namespace bracket {

std::vector<pid_t> all_processes();
fs::path process_file(pid_t pid, std::string_view name);

struct ProcessStatus {
  std::string name;
  char state = 0;  // 'R' runs, 'S' waits, 'Z' has ended
  pid_t parent = 0;
  int nice = 0;
  std::string started;  // in ticks since the machine booted
};
ProcessStatus status_of(pid_t pid);
// Whether it runs, and is not merely waiting to be reaped.
bool is_running_process(pid_t pid);
// In seconds since 1970.
double start_time_of(pid_t pid);
// A line of its `status` file, such as "RssAnon".
std::string status_field(pid_t pid, std::string_view name);

Strings words_of(pid_t pid);
// NAME=value for each variable that it was started with.
Strings assignments_of(pid_t pid);
// These are paths as the process sees them, also of a file that has since been deleted or replaced.
std::string program_of(pid_t pid);
std::string folder_of(pid_t pid);

// A path of the process's as it is called here, where that has other mounts. Empty when it cannot be reached.
std::string path_from_here(pid_t pid, const std::string& path);

struct MappedFile {
  std::string path;
  std::string range;  // names it under map_files/
  std::string inode;
  bool is_deleted = false;
};
std::vector<MappedFile> mapped_files_of(pid_t pid);

// The TCP ports on which it listens.
std::vector<int> ports_of(pid_t pid);

// The words that give a program this one's cores, memory policy and priority, where they differ from ours:
// taskset, numactl and nice.
Strings placement_of(pid_t pid);

}  // namespace bracket
