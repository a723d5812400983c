#pragma once

#include <string>
#include <string_view>

#include "llama/client/endpoint.hpp"

namespace bracket {

// Uses a fresh connection, because servers close it after a stream although they advertise keep-alive.
HttpResult send_http(const Endpoint& endpoint, HttpRequest request, const BodyReader& reader);

// Collects a body of at most `limit` bytes.
Fetched fetch(const Endpoint& endpoint, HttpRequest request, std::size_t limit);

// Like `fetch`, for one of a run of small calls, which share a connection while they follow at once.
Fetched fetch_in_run(const Endpoint& endpoint, HttpRequest request, std::size_t limit);

// Some servers wait for it before they stop.
void close_kept_connection();

}  // namespace bracket
