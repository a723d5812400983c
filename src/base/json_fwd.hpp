#pragma once

#include <nlohmann/json_fwd.hpp>

namespace bracket {

template <class Key, class Value, class... Rest>
struct JsonMembers;

// Keeps keys in the order that they were written in. base/json.hpp has the whole of it.
using Json = nlohmann::basic_json<JsonMembers>;

}  // namespace bracket
