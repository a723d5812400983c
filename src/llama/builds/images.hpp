#pragma once

#include "llama/builds/cache_folders.hpp"
#include "llama/command_line/command.hpp"

// Upstream's container images, as in ghcr.io/ggml-org/llama.cpp:server-cuda-b9222, or a mirror of them.
namespace bracket {

struct Image {
  Strings engine;      // the words ahead of `run`
  std::string word;    // as the command has it
  std::string series;  // without its build: "ghcr.io/ggml-org/llama.cpp:server-cuda"
  int number = 0;      // 0 for a tag that moves
};

std::optional<Image> image_in(const Command& command);

// The builds that the registry has of the series, the oldest first. Throws WebError.
std::vector<int> builds_in_registry(const std::string& series);

// Unless the engine has it already. Throws RunError.
void pull_image(const Strings& engine, const std::string& name, const Reporter& reporter);

}  // namespace bracket
