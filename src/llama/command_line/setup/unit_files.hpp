#pragma once

#include "base/environment.hpp"

namespace bracket {

// The files that make up a systemd unit.
struct UnitFiles {
  std::string name;        // "llama@big.service"; empty for pasted text
  Strings drop_ins;        // in the order that they apply
  bool is_system = false;  // as against a user's
};

// "llama@big.service" may be an instance of "llama@.service".
std::string unit_file_for(const std::string& path);

// The file of an installed unit, as systemd has it. Empty when it has none of this name, or is not running.
std::string installed_unit(const std::string& name, const Environment& outer);

// A high number where it is not installed.
double systemd_version(const Environment& outer);

// It asks systemd, and for a unit that systemd does not know, looks where systemd would.
UnitFiles files_of_unit(const std::string& text, const std::string& path, const Environment& outer);

}  // namespace bracket
