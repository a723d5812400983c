#pragma once

#include "flows/bisect/search.hpp"
#include "llama/builds/assets.hpp"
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

BRACKET_NAMED_ENUM(BuildKind, commit, build, release, image);

// The builds to search among, from `good` to `bad`: those that are `ready`, or the tags of an `image`, or the
// releases for a `backend`, or else the commits of `repo`. With a `repo`, a search among releases goes on to
// the commit.
struct BuildRange {
  std::string good;
  std::string bad;
  std::string repo;
  Recipe recipe;
  std::vector<ReadyBuild> ready;  // of images, with the image as the server
  Strings warnings;
  std::string backend;
  Strings engine;  // that pulls images

  BuildKind kind() const {
    return !engine.empty()    ? BuildKind::image
           : !backend.empty() ? BuildKind::release
           : repo.empty()     ? BuildKind::build
                              : BuildKind::commit;
  }
  bool is_commit(const std::string& build) const { return !repo.empty() && number_of_tag(build) == 0; }
};

struct Measurement {
  BuildPair pair;
  int number = 0;
  PairResult pair_result;
  std::string folder;  // inside the search's own
  double seconds = 0;  // with the build
};

// What is known of one fault.
struct FaultSearch {
  std::optional<Fault> fault;  // none until the two ends have been compared
  std::vector<Measurement> measurements;
  std::vector<Placement> steps;  // none for a fault that another's culprit has turned out to have
  std::vector<Culprit> culprits;
};

// Its verdict is that of the worst fault, which is its own FaultSearch.
struct Bisection : FaultSearch {
  std::string folder;
  int format = k_format;
  std::string created;
  std::string key;     // the same for the same command on the same builds
  std::string origin;  // the run that showed the faults
  BuildRange build_range;
  std::vector<FaultSearch> others;
  int other_faults = 0;                         // that are not searched for
  std::string own_flags;                        // those of the run's bad side that its good side lacked
  std::map<std::string, std::string> subjects;  // by commit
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
  std::string folder_of(const FaultSearch& search, const std::string& build) const;
  // The worst first.
  std::vector<const FaultSearch*> searches() const;
  // The worst of those that the patterns name and that have a culprit, or null.
  const FaultSearch* found(const Strings& patterns) const;
  void aim_at(const Quarry& quarry);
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
