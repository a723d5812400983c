#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command/command.hpp"
#include "util/masking.hpp"

// Finding API keys and tokens, and keeping them out of everything that is stored or printed.
namespace bracket {

// One key a line. Throws InputError.
Strings read_key_file(const std::string& path);

// The keys that a launched server will accept.
Strings server_api_keys(const Command& command, const Environment& outer);

// Whether a variable of this name holds a credential.
bool is_secret_name(std::string_view name);

// Each has `masked` hide the credentials that it finds.
void note_secrets_of(const std::vector<Side>& sides, const Environment& outer);
void note_secrets_of(const Environment& env);
// In any text, before it is parsed: `--api-key X`, `MY_TOKEN=X`, `"api_key": "X"`, `Bearer X`, `//me:X@host`.
void note_secrets_in(std::string_view text);

// Masks by position, so it covers short keys too.
Command masked(Command command);

}  // namespace bracket
