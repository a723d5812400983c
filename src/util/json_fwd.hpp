#pragma once

#include <nlohmann/json_fwd.hpp>

namespace bracket {

// Keeps keys in the order that they were written in. util/json.hpp has the whole of it.
using Json = nlohmann::ordered_json;

}  // namespace bracket
