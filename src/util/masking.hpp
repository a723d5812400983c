#pragma once

#include "util/text.hpp"

// The keys that this process has met. `shorten` masks them before it cuts, so that no part of one is left.
namespace bracket {

constexpr std::string_view k_mask = "***";

// One under six characters is passed over: masking "none" wherever it occurs would wreck logs.
void keep_secret(std::string_view secret);

// Longest first, so that a key that holds another is masked whole.
Strings known_secrets();

// A key that is part of an existing path stays: the path is no secret, and a run cannot be resumed without
// it.
std::string masked(std::string_view text);

}  // namespace bracket
