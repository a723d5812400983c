#pragma once

#include <string>
#include <vector>

#include "data/run.hpp"

namespace bracket {

struct ShortOffload {
  int launch = 0;
  std::string how;  // "488 MiB on the GPU, against 1355 MiB"
};

// Arms that put less on the GPU than their side did at other times, as `--fit` quietly does when memory is
// taken. They measure another configuration, so they are left out.
std::vector<ShortOffload> short_of_offload(const Run& run, const std::string& model);

// Of the launch in which the side put most on the GPU.
Offload fullest_offload(const Run& run, const std::string& side, const std::string& model);

// Whether each of two sides is known to have room in what the other's last arm left free.
bool two_copies_fit(const Run& run, const std::string& model);

}  // namespace bracket
