#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "llama/command_line/command.hpp"

// What a command says about speculative decoding.
namespace bracket {

struct DraftRequest {
  bool is_made = false;    // some flag or variable asks for drafts
  bool remembers = false;  // an n-gram drafter, which learns from earlier requests
  bool uses_draft_model = false;
  std::string ngram_types;  // when it has no other drafter, and so may find nothing to draft
  std::string name;         // "MTP", "n-gram drafting"
};

DraftRequest draft_request(const Command& command, const Environment& outer);

// Turns the side's `mtp_depth` into flags, in the spelling that the build's --help shows, in place of any
// drafting flags that it has. Throws InputError for a build with no MTP.
void spell_mtp_depth(Side& side, std::string_view help, const Environment& outer);

// In place of a side that `tries_drafters`: one for each that the build and the model have. `lacking` is told
// of the kinds that they have not.
std::vector<Side> sides_by_drafter(const Side& side, std::string_view help, bool model_has_mtp,
                                   const Environment& outer, Strings& lacking);

// Whether the commands are the same in all but what they say of drafting.
bool differ_only_in_drafting(const Command& one, const Command& other);
// What it says of that.
Strings drafting_flags(const Command& command);

}  // namespace bracket
