#pragma once

#include "harness/assessment.hpp"
#include "harness/context.hpp"

// Whether the tools' definitions reach the prompt. The scripted model calls a tool that it was never told of,
// and a real one would not.
namespace bracket {

constexpr const char* k_definitions_case = "tool-definitions";

StoredRecord definitions_record();
void show_definitions(CheckContext& context);
void assess_definitions(const Assessment& assessment, const std::string& side);

}  // namespace bracket
