#pragma once

#include <optional>
#include <string>

namespace bracket {

// --extra-body and --no-think as one JSON object; empty when there is neither. Throws InputError.
std::string make_extra_body(const std::optional<std::string>& typed, bool no_think);

}  // namespace bracket
