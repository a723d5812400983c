#pragma once

#include "llama/server/server.hpp"

namespace bracket {

// Watches a server that has left a request unanswered, for a second or so. A line that it has logged within
// `recent_s` is progress too. It may be called on another thread.
Activity watch_activity(const Server& server, double recent_s);

}  // namespace bracket
