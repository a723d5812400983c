#pragma once

#include "flows/bisect/search.hpp"
#include "llama/builds/recipe.hpp"

// A search as its folder holds it; docs/run-folder.md describes the files.
namespace bracket {

BRACKET_NAMED_ENUM(BisectVerdict, found, range, not_reproduced, error);

constexpr int exit_code(BisectVerdict verdict) {
  return verdict == BisectVerdict::found ? 0 : verdict == BisectVerdict::error ? 4 : 3;
}

struct ReadyBuild {
  std::string name;  // as it was given
  std::string server;
};

// The builds to search among: the commits of `repo` from `good` to `bad`, or else `ready`.
struct BuildRange {
  std::string good;
  std::string bad;
  std::string repo;
  Recipe recipe;
  std::vector<ReadyBuild> ready;
  Strings warnings;
};

struct Measurement {
  BuildPair pair;
  int number = 0;
  PairResult pair_result;
  std::string folder;  // inside the search's own
  double seconds = 0;  // with the build
};

struct Bisection {
  std::string folder;
  int format = k_format;
  std::string created;
  std::string key;     // the same for the same command on the same builds
  std::string origin;  // the run that showed the fault
  BuildRange build_range;
  std::optional<Fault> fault;
  int other_faults = 0;
  std::vector<Measurement> measurements;
  std::map<std::string, std::string> subjects;  // by commit
  std::vector<Placement> steps;
  std::vector<Culprit> culprits;
  BisectVerdict verdict = BisectVerdict::error;
  std::string trouble = "it was killed, or is still going";  // why it ended before any step, or in an error
  std::string after_problem;
  double seconds = 0;

  bool is_finished() const { return verdict != BisectVerdict::error; }
  // "3f2a9c1d0", or the folder as it was given.
  std::string short_name(const std::string& build) const;
  // With the commit's subject.
  std::string long_name(const std::string& build) const;
  // The full path of the first run that held the build.
  std::string folder_of(const std::string& build) const;
};

bool is_bisection(const fs::path& folder);
// Those directly inside that can be read, the newest first.
std::vector<Bisection> bisections_in(const fs::path& results);

// These throw InputError.
Bisection load_bisection(const fs::path& folder);
Manifest load_step_plan(const Codec& codec, const Bisection& bisection);

// These throw RunError.
void save(const Bisection& bisection);
void save_step_plan(const Codec& codec, const Bisection& bisection, const Manifest& manifest);

}  // namespace bracket
