#pragma once

#include <optional>
#include <string>

#include "harness/check.hpp"

namespace bracket {

struct EarlierRun {
  std::optional<Report> report;
  std::string obstacle;  // why no run of this plan can ever be skipped, if that is so
};

// The newest run in `results` that finished with a verdict, on the builds, models and plan of `wanted`;
// unless that verdict is "cannot tell".
EarlierRun find_unchanged_run(const CheckList& checks, const fs::path& results, const Manifest& wanted,
                              FileHashes& hashes);

}  // namespace bracket
