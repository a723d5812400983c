#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "client/url.hpp"

namespace bracket {

// The request fields that a server takes. Some refuse what they do not know.
enum class RequestFields { llama, ignore_eos, openai, no_stream_options };

struct Endpoint {
  Url url;
  std::string api_key;
  std::string ca_file;
  bool insecure = false;
  std::string model;       // sent with each request, for servers that hold several
  std::string extra_body;  // a JSON object whose fields go into each chat request
  RequestFields fields = RequestFields::llama;
};

// How an exchange ended, whatever its HTTP status.
enum class Transport { complete, unreachable, cut, silent, too_large, interrupted, not_http, abandoned };

struct Timeouts {
  double first_s = 60;    // until the first progress
  double silence_s = 60;  // from one progress to the next
};

// What a piece of the body meant to its reader. Keep-alive comments are not progress.
enum class ReadResult { nothing_new, progress, enough, too_large };

struct HttpRequest {
  std::string path;
  std::string body;  // empty for a GET
  Timeouts timeouts;
};

struct HttpResult {
  Transport transport = Transport::complete;
  int status = 0;
  std::string error;  // for every transport but `complete`
  double seconds = 0;
  std::string content_type;
};

// `at_s` counts from just before the connection was opened.
using BodyReader = std::function<ReadResult(int status, std::string_view piece, double at_s)>;

// Uses a fresh connection, because servers close it after a stream although they advertise keep-alive.
HttpResult send_http(const Endpoint& endpoint, HttpRequest request, const BodyReader& reader);

struct Fetched {
  HttpResult result;
  std::string body;

  bool ok() const { return result.transport == Transport::complete && result.status == 200; }
};

// Collects a body of at most `limit` bytes.
Fetched fetch(const Endpoint& endpoint, HttpRequest request, std::size_t limit);

}  // namespace bracket
