#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

// This process, and the user that it runs as.
namespace bracket {

using Pid = int;

// Call first of all. It mends what `env -i`, cron or a service manager may have left out.
void prepare_process();
// A static binary must not load the modules that the system has for looking up hosts and users.
void use_only_built_in_lookups();

Pid own_pid();
// NAME=value for each variable.
Strings own_assignments();
// Those that we may run on.
int usable_cores();
double own_cpu_s();
double own_peak_memory_mb();

struct User {
  std::string name;
  std::string home;
};
unsigned own_user_id();
std::optional<User> user_with_id(unsigned id);
std::optional<User> user_named(const std::string& name);

// Throws RunError.
int free_loopback_port();

}  // namespace bracket
