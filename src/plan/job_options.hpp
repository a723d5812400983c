#pragma once

#include <optional>
#include <string>

#include "base/environment.hpp"
#include "harness/option.hpp"
#include "llama/builds/recipe.hpp"
#include "llama/client/url.hpp"

namespace bracket {

struct Webhook {
  Url origin;
  std::string path;  // often a secret, so it is never stored or printed
};

// What goes on around a run, and has no bearing on what is measured.
struct JobOptions {
  std::string out;      // the run folder; empty for a new one in `results`
  std::string results;  // empty for the default
  std::optional<int> keep;
  bool prunes_named = false;  // --keep and --out were typed together, so the user names runs that may go
  bool is_quiet = false;
  bool skips_unchanged = false;
  bool keeps_seed = false;  // the user chose it, so another seed is another plan
  std::string before;       // shell commands
  std::string after;
  std::string hook;
  std::optional<Webhook> webhook;
  bool locks = true;
  std::string lock;  // empty for the machine's
  std::optional<double> lock_wait_s;
  SourceOptions source;
  Strings typed;  // the whole command line
};

// In the environment: another lock file for every run, or k_lock_off.
constexpr const char* k_lock_variable = "LLAMA_BRACKET_LOCK";
constexpr const char* k_lock_off = "none";

// Throws InputError, naming the value and the fix.
JobOptions make_job_options(const Settings& settings, const Environment& outer);

}  // namespace bracket
