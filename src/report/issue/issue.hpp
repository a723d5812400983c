#pragma once

#include "harness/check.hpp"

namespace bracket {

// Markdown for llama.cpp's bug form, on the report's worst regression, or the worst that `patterns` name.
// `first_bad` has a line for each commit that a search has found.
std::string render_issue(const CheckList& checks, const Run& run, const Report& report,
                         const Strings& patterns = {}, const Strings& first_bad = {});

}  // namespace bracket
