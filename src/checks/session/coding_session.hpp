#pragma once

#include "checks/session/recorded.hpp"

namespace bracket {

constexpr int k_whole_coding_session_bytes = 50'000;
constexpr int k_least_coding_session_bytes = 3'000;

// What a coding agent sends in one task. Its last request has about `bytes`. A smaller one has fewer tools
// and turns, and shorter results.
RecordedSession coding_session(int bytes);

}  // namespace bracket
