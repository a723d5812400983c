#pragma once

#include "check/arm.hpp"

namespace bracket {

// Throws InputError when a level needs more sockets than this process may open, or more requests than a
// replay of this many has.
void require_room_for_load(const LoadSettings& load, std::size_t replayed);

// For a server that is not llama-server: the most of our request fields that it takes.
RequestFields find_fields(Endpoint endpoint, const Limits& limits);

// A warm-up, then the bracket's levels from the lowest up. Several arms take turns: old, new, new, old.
void run_load(CheckContext& context);

}  // namespace bracket
