#pragma once

#include "command/script/value.hpp"
#include "util/text.hpp"

// The few programs whose outcome a script's reader works out, since they only look and print.
namespace bracket {

struct Surroundings {
  std::string folder;
  std::string search_path;
  bool is_in_sight = true;  // in a container, files are not
};

struct ProgramResult {
  Truth succeeds = Truth::yes;
  std::string output;
  bool has_looked = false;  // at the disk, so it may be otherwise where the script is at home
};

// Nothing for any other program.
std::optional<ProgramResult> result_of(const Strings& words, const Surroundings& here);

}  // namespace bracket
