#pragma once

#include "llama/builds/assets.hpp"
#include "llama/command_line/command.hpp"

namespace bracket {

struct ChosenBackend {
  Backend backend;
  std::string why;  // "as old runs on CUDA0"
};

// The one that was typed, or that the first of the sides to tell runs on. Failing that, the machine's, where
// it leaves no choice. Throws InputError.
ChosenBackend choose_backend(const std::string& typed, const std::vector<Side>& sides);

// The first GPU in the output of --list-devices, as "CUDA0". Empty when it has none.
std::string first_gpu_in(std::string_view listing);

// That of a device such as "CUDA0", and "cpu" for any other.
Backend backend_for(std::string_view device);

// What builds that backend from source.
Strings cmake_options_for(const Backend& backend);

}  // namespace bracket
