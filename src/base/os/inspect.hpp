#pragma once

#include "base/files.hpp"
#include "base/os/self.hpp"
#include "base/text.hpp"

// What /proc tells of any process. Of one that is gone, or that is not ours to look into, the answer is
// empty.
namespace bracket {

std::vector<Pid> all_processes();
fs::path process_file(Pid pid, std::string_view name);

struct ProcessStatus {
  std::string name;
  char state = 0;  // 'R' runs, 'S' waits, 'Z' has ended
  Pid parent = 0;
  int nice = 0;
  std::string started;  // in ticks since the machine booted
};
ProcessStatus status_of(Pid pid);
// Whether it runs, and is not merely waiting to be reaped.
bool is_running_process(Pid pid);
// In seconds since 1970.
double start_time_of(Pid pid);
// A line of its `status` file, such as "RssAnon".
std::string status_field(Pid pid, std::string_view name);

Strings words_of(Pid pid);
// NAME=value for each variable that it was started with.
Strings assignments_of(Pid pid);
// These are paths as the process sees them, also of a file that has since been deleted or replaced.
std::string program_of(Pid pid);
std::string folder_of(Pid pid);

// A path of the process's as it is called here, where that has other mounts. Empty when it cannot be reached.
std::string path_from_here(Pid pid, const std::string& path);

struct MappedFile {
  std::string path;
  std::string range;  // names it under map_files/
  std::string inode;
  bool is_deleted = false;
};
std::vector<MappedFile> mapped_files_of(Pid pid);

// The TCP ports on which it listens.
std::vector<int> ports_of(Pid pid);

// The words that give a program this one's cores, memory policy and priority, where they differ from ours:
// taskset, numactl and nice.
Strings placement_of(Pid pid);

}  // namespace bracket
