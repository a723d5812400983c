#pragma once

#include "harness/assessment.hpp"
#include "harness/calls/rulings.hpp"

namespace bracket {

// Whether the tools' definitions reach the prompt. The scripted model calls a tool that it was never told of,
// and a real one would not.
constexpr const char* k_definitions_case = "tool-definitions";

// The values of a try.
struct Parsed {
  std::string key_order;      // of a call that passed
  bool is_forbidden = false;  // the call breaks its schema, so the grammar should have stopped it
  Strings shown;              // the parts of the definitions that the prompts hold
};

Facts show_definitions(Attempt& attempt);
Rulings compare_definitions(const Comparison& comparison);

Rulings compare_parsers(const Comparison& comparison);
void assess_parser(const Assessment& assessment);

}  // namespace bracket
