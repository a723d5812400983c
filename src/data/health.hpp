#pragma once

#include "data/tries.hpp"
#include "llama/server/failure.hpp"

// What every exchange is looked at for, whichever check made it. docs/verdicts.md describes each flaw.
namespace bracket {

// Stands for the check of the cases that are about health.
constexpr const char* k_health = "health";

BRACKET_NAMED_ENUM(Flaw, errors, lost_text, extra_text, repeated_token, garbled_text, loop, leaked_marker,
                   stream_differs, hidden_time, timed_errors);

inline std::string case_name(Flaw flaw) {
  return replace_all(name_of(flaw), "_", "-");
}

// One exchange that had a flaw.
struct Incident {
  Flaw flaw = Flaw::errors;
  std::string check;  // the case that was under way, if one was
  std::string name;
  std::string detail;
  std::optional<Reproduction> evidence;  // of the launch's first with this flaw
  bool is_forced = false;  // we had banned the model's end, so it may come from what followed that
};

// The exchanges of one launch.
struct Health {
  static constexpr bool k_is_about_cases = true;

  int launch = 0;
  int requests = 0;       // but for timed ones and load, whose checks count their failures
  int texts = 0;          // replies whose text was read
  int clocked = 0;        // replies whose timings were held against our clock
  int stream_probes = 0;  // requests that were sent both streamed and not
  std::vector<Incident> incidents;
  std::vector<CaseId> cases;  // in the order that they were first run
  int timed_requests = 0;
  Strings media;  // what its answered requests held beside text, as "images"

  // How many exchanges could have shown this flaw.
  int chances_of(Flaw flaw) const {
    return flaw == Flaw::errors           ? requests
           : flaw == Flaw::timed_errors   ? timed_requests
           : flaw == Flaw::hidden_time    ? clocked
           : flaw == Flaw::stream_differs ? stream_probes
                                          : texts;
  }
};

// A server went down, and the run went on with another. Not even a resume forgets it.
struct Crash {
  int launch = 0;
  std::string check;  // the case that was under way, if one was
  std::string name;
  std::string detail;
  bool hung = false;
  bool ends_check = false;  // it has happened so often that the check's other cases were left out
  Cause cause;
};

}  // namespace bracket
