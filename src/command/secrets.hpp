#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command/command.hpp"

// Finding API keys and tokens, and keeping them out of everything that is stored or printed.
namespace bracket {

constexpr std::string_view k_mask = "***";

// One key a line. Throws InputError.
Strings read_key_file(const std::string& path);

// The keys that a launched server will accept.
Strings server_api_keys(const Command& command, const Environment& outer);

// Whether a variable of this name holds a credential.
bool is_secret_name(std::string_view name);

// Every credential of the sides that is long enough to be told from ordinary words in a log or a reply.
Strings find_secrets(const std::vector<Side>& sides, const Environment& outer);

std::string masked(std::string_view text, const Strings& secrets);
// Masks by position, so it covers short keys too.
Command masked(Command command);

}  // namespace bracket
