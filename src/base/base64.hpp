#pragma once

#include <string>
#include <string_view>

namespace bracket {

std::string to_base64(std::string_view bytes);
// Empty when it is not base64.
std::string from_base64(std::string_view text);

}  // namespace bracket
