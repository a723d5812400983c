#pragma once

#include <string>

namespace bracket {

// Why the JSON text `value` does not fit the JSON Schema `schema`; empty when it does.
// Throws std::exception for a schema that is not one.
std::string schema_violation(const std::string& schema, const std::string& value);

// A key of the object `value` that the schema does not list, although it lists its properties and does not
// say that there may be more. JSON Schema allows such a key, but a function has no use for it.
std::string undeclared_key(const std::string& schema, const std::string& value);

}  // namespace bracket
