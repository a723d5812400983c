#pragma once

#include <optional>

#include "data/run_summary.hpp"

// summary.json spares `history` the analysis of every run. It is only a cache, and counts only while the
// manifest, the records and our version are those that it was made from.

namespace bracket {

// Throws RunError.
void write_summary(const fs::path& folder, const RunSummary& summary);

std::optional<RunSummary> read_summary(const fs::path& folder);

// Replaces one that another version has written, where that can be done.
void renew_summary(const fs::path& folder, const RunSummary& summary);

}  // namespace bracket
