#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace bracket {

// --repo, --cmake-args, --build-command and --backend.
struct SourceOptions {
  std::string repo;
  Strings cmake_args;
  std::string build_command;
  std::string backend;
};

// How each commit is built.
struct Recipe {
  Strings cmake_args;
  std::string command;  // in place of cmake
  std::string note;     // tells the user: "with the CMake options of ..."
};

// `programs` are the user's own servers in this run. The build of the first that has one sets the options,
// and otherwise one in the clone.
Recipe choose_recipe(const SourceOptions& options, const fs::path& clone, const Strings& programs);

}  // namespace bracket
