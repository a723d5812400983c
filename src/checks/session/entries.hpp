#pragma once

#include <functional>

#include "base/files.hpp"

namespace bracket {

// One object of a file of JSON.
struct JsonEntry {
  std::string_view text;  // empty when it is over `largest`
  int line = 0;
};

// Hands over each object of a list, of a file of JSON lines, or of a HAR file's log, and holds only one at a
// time. Gives the line of a last one that the file breaks off in. Throws InputError.
std::optional<int> for_each_entry(const fs::path& file, std::size_t largest,
                                  const std::function<void(const JsonEntry&)>& take);

}  // namespace bracket
