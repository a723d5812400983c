#pragma once

#include "base/text.hpp"

// The keys and private values that this process has met. `shorten` masks them before it cuts, so that no part
// of one is left.
namespace bracket {

constexpr std::string_view k_mask = "***";

// A key is masked wherever it occurs, also when it is escaped for JSON, a URL or a shell. One under six
// characters is passed over: masking "none" everywhere would wreck logs.
void keep_secret(std::string_view secret);

// A variable that is not ours to show. Its value may be an everyday word that our own records need, so alone
// it is masked only in what other programs print. `name` may be empty.
void keep_private(std::string_view name, std::string_view value);
// Values that occur in this text are in plain sight anyway, as when a variable holds a server's flag.
void make_public(std::string_view text);

// Without keys, and without the value in a private NAME=value. A key that is part of an existing path stays:
// the path is no secret, and a run cannot be resumed without it.
std::string masked(std::string_view text);

// For what another program has printed: without private values too.
std::string masked_output(std::string_view text);
// All that this would take out, longest first, so that a key that holds another is masked whole.
Strings known_secrets();

}  // namespace bracket
