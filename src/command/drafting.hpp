#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command/command.hpp"

// What a command says about speculative decoding.
namespace bracket {

struct DraftRequest {
  bool is_made = false;    // some flag or variable asks for drafts
  bool remembers = false;  // an n-gram drafter, which learns from earlier requests
  bool uses_draft_model = false;
};

DraftRequest draft_request(const Command& command, const Environment& outer);

// Turns the side's `mtp_depth` into flags, in the spelling that the build's --help shows, in place of any
// drafting flags that it has. Throws InputError for a build with no MTP.
void spell_mtp_depth(Side& side, std::string_view help, const Environment& outer);

}  // namespace bracket
