#include "base/os/machine.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

std::string read_small(const std::string& path) {
  return read_file(path, 65536).value_or("");
}

// From a file of "key: value" lines.
std::string field(const std::string& path, std::string_view key) {
  for (const auto& line : split(read_small(path), '\n')) {
    if (line.starts_with(key)) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "";
}

double kib_field(const std::string& path, std::string_view key) {
  return to_number(split(field(path, key), ' ')[0]).value_or(0);
}

std::vector<double> numbers_in(std::string_view line, std::size_t least) {
  std::vector<double> numbers;
  for (const auto& word : split(line, ' ')) {
    if (!word.empty()) numbers.push_back(to_number(word).value_or(0));
  }
  numbers.resize(std::max(numbers.size(), least));
  return numbers;
}

double seconds_of(double ticks) {
  return ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

Machine this_machine() {
  utsname system{};
  uname(&system);
  const std::string cpu = field("/proc/cpuinfo", "model name");
  return {system.nodename, fmt::format("{} {} {}", system.sysname, system.release, system.machine),
          cpu.empty() ? system.machine : cpu, online_cores(), kib_field("/proc/meminfo", "MemTotal") / 1024};
}

int online_cores() {
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

double free_ram_mib() {
  const double mib = kib_field("/proc/meminfo", "MemAvailable") / 1024;
  const std::string group = "/sys/fs/cgroup" + field("/proc/self/cgroup", "0:").erase(0, 1);
  const auto limit = to_number(trim(read_small(group + "/memory.max")));
  const auto held = to_number(split(field(group + "/memory.stat", "anon ") + " ", ' ')[1]);
  return limit ? std::min(mib, (*limit - held.value_or(0)) / (1U << 20U)) : mib;
}

std::string cpu_governor() {
  return std::string(trim(read_small("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")));
}

CpuTimes cpu_times() {
  // cpu user nice system idle iowait irq softirq steal
  const auto cpu = numbers_in(split(read_small("/proc/stat"), '\n')[0], 9);
  const double busy = cpu[1] + cpu[2] + cpu[3] + cpu[6] + cpu[7];
  return {seconds_of(busy + cpu[4] + cpu[5] + cpu[8]), seconds_of(busy), seconds_of(cpu[8])};
}

Usage usage_of(const std::vector<Pid>& processes) {
  Usage sum;
  for (const Pid pid : processes) {
    const std::string stat = read_small(fmt::format("/proc/{}/stat", pid));
    const auto fields = numbers_in(stat.substr(stat.rfind(')') + 1), 13);  // the name may hold spaces
    sum.major_faults += fields[9];
    sum.cpu_s += seconds_of(fields[11] + fields[12]);
  }
  return sum;
}

std::optional<double> memory_mib_of(const std::vector<Pid>& processes, Memory kind) {
  const char* key = kind == Memory::resident ? "VmRSS" : kind == Memory::peak ? "VmHWM" : "VmSwap";
  double kib = 0;
  for (const Pid pid : processes) kib += kib_field(fmt::format("/proc/{}/status", pid), key);
  return kib > 0 ? std::optional(kib / 1024) : std::nullopt;
}

}  // namespace bracket
