#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "client/endpoint.hpp"

namespace bracket {

// `at_s` counts from just before the connection was opened.
using BodyReader = std::function<ReadResult(int status, std::string_view piece, double at_s)>;

// Uses a fresh connection, because servers close it after a stream although they advertise keep-alive.
HttpResult send_http(const Endpoint& endpoint, HttpRequest request, const BodyReader& reader);

// Collects a body of at most `limit` bytes.
Fetched fetch(const Endpoint& endpoint, HttpRequest request, std::size_t limit);

}  // namespace bracket
