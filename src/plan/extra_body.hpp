#pragma once

#include <optional>
#include <string>

namespace bracket {

struct ExtraBody {
  std::string json;               // empty when there is nothing to add
  std::optional<int> max_tokens;  // taken out, because only the tools check may obey it
};

// From --extra-body and --no-think. Throws InputError.
ExtraBody make_extra_body(const std::optional<std::string>& typed, bool no_think);

}  // namespace bracket
