#pragma once

#include <string>
#include <vector>

#include "base/os/fd.hpp"
#include "data/store/codec.hpp"

// The folder that holds run folders.

namespace bracket {

// Where runs go when the present folder cannot be written to, and beside it those of the nightly probe.
fs::path fallback_results();
fs::path nightly_results();

// A new folder that is named after the time. An empty `results` means results/, or else the fallback. Throws
// InputError.
fs::path make_dated_folder(const std::string& results, const std::string& created);

// The folders directly inside that have a manifest, by name.
std::vector<fs::path> run_folders(const fs::path& results);

struct StoredRun {
  fs::path folder;
  Manifest manifest;
};

// Those whose manifest is ours, the newest first.
std::vector<StoredRun> stored_runs(const Codec& codec, const fs::path& results);

struct Pruning {
  Strings deleted;
  Strings problems;
};

// Deletes the runs beside `current`, but for the newest, so that `keep` are left. It passes over a link, a
// run that is going, one that holds a file that is not ours, and one whose name the user chose without
// --keep.
Pruning prune_runs(const Codec& codec, const fs::path& current, int keep);

// No other run's --keep deletes the folder while this is open.
Fd protect_from_pruning(const fs::path& folder);

}  // namespace bracket
