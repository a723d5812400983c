#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace bracket {

// How other builds spell the flag that a server has just refused; empty when `complaint` is about none that
// we know. `command` is the line that it was started with.
std::string spelling_advice(std::string_view complaint, std::string_view command);

// One way to do without a flag.
struct Respelling {
  Strings remove;
  Strings add;
};

// The ways to go on after this complaint of these flags, the likeliest first; none for any other complaint.
// The last only removes the flag.
std::vector<Respelling> respellings(std::string_view complaint, const Strings& args);

}  // namespace bracket
