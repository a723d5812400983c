#pragma once

#include <string>

namespace bracket {

// Why the JSON text `value` does not fit the JSON Schema `schema`; empty when it does.
// Throws std::exception for a schema that is not one.
std::string schema_violation(const std::string& schema, const std::string& value);

}  // namespace bracket
