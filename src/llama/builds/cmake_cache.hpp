#pragma once

#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

// What a build folder says of how the user builds.
namespace bracket {

struct UsersBuild {
  fs::path folder;
  fs::path source;
  Strings options;  // "-DGGML_CUDA=ON": all but those that have the source's own default
};

// The build folder that holds this binary, if cmake made it.
std::optional<UsersBuild> build_around(const fs::path& program);

// Of the build folders in a clone, the one whose server was built last.
std::optional<UsersBuild> build_inside(const fs::path& clone);

}  // namespace bracket
