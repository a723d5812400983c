#pragma once

#include <string>
#include <string_view>

namespace bracket {

// How other builds spell the flag that a server has just refused; empty when `complaint` is about none that
// we know. `command` is the line that it was started with.
std::string spelling_advice(std::string_view complaint, std::string_view command);

}  // namespace bracket
