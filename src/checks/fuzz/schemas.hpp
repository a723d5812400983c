#pragma once

#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {

// A JSON Schema, made together with a value that fits it and one that does not.
struct SchemaSample {
  Json schema;
  Json fits;
  std::optional<Json> breaks;
};

// Of an object, as a tool's parameters are.
SchemaSample draw_schema(Draw& draw);

}  // namespace bracket::fuzz
