#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/masking.hpp"
#include "llama/command_line/command.hpp"

// Finding API keys and private variables, so that `masked` knows them from then on.
namespace bracket {

// One key a line. Throws InputError.
Strings read_key_file(const std::string& path);

// The keys that a launched server will accept.
Strings server_api_keys(const Command& command, const Environment& outer);

// The text of a user's unit, compose file or script, whose secrets are noted. Throws InputError.
std::string setup_text(const std::string& path);

void note_secrets_of(const std::vector<Side>& sides, const Environment& outer);
void note_secrets_of(const Environment& env);
// In any text, before it is parsed: `NAME=X`, `--api-key X`, `"api_key": "X"`, `Bearer X`, `//me:X@host`.
void note_secrets_in(std::string_view text);

}  // namespace bracket
