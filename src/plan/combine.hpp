#pragma once

#include <string>
#include <vector>

#include "plan/probe.hpp"

namespace bracket {

constexpr std::size_t k_most_combinations = 1024;
constexpr std::size_t k_most_models = 500;

// What the command line says of a run.
struct Flags {
  Settings settings;
  SideOptions old_side{.flag = "--old"};
  SideOptions new_side{.flag = "--new"};  // all but the text, for every candidate
  Strings new_texts;
  SideOptions only_side{.flag = "--server"};
  Strings models;
  Strings server_flags;  // after --
};

// Lays the flags over the probe, which may be empty, reads the roster that either names, and multiplies the
// matrix out. Throws InputError.
RunOptions combine(const Probe& probe, const Flags& flags, const Environment& outer);

}  // namespace bracket
