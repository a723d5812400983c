#pragma once

#include "flows/bisect/bisection.hpp"

// From what the user typed, or from a run, to the builds to search among. These throw InputError.
namespace bracket {

// --good, --bad and --builds.
struct TypedEnds {
  std::string good;
  std::string bad;
  Strings builds;
};

// A side of the run that showed the fault.
struct KnownEnd {
  Side side;
  std::string version;  // as its server gave it
  int number = 0;       // upstream's, if it is known
  Offload offload;
};

// `known` is empty, or the good side and the bad one, which stand in for an end that was not typed.
BuildRange choose_build_range(const TypedEnds& typed, const SourceOptions& source,
                              const std::vector<KnownEnd>& known);

// Among upstream's releases or images. Nothing when the ends call for neither.
std::optional<BuildRange> among_prebuilt(const TypedEnds& typed, const SourceOptions& source,
                                         const std::vector<KnownEnd>& known);

}  // namespace bracket
