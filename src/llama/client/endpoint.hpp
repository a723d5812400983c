#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "llama/client/url.hpp"

namespace bracket {

// Where a server is, and how an exchange with it can end.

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

// What a silent server is seen to do. One that is only `busy` may be spinning.
enum class Activity { none, busy, progress };

struct Timeouts {
  double first_s = 60;          // until the first progress
  double silence_s = 60;        // from one progress to the next
  std::string_view first_flag;  // the option that sets `first_s`, if any, for a message
  // If there is one, it is called on another thread when time is up, and a server at work gets more.
  std::function<Activity(bool has_begun)> activity;
};

// What a piece of the body meant to its reader. Keep-alive comments and empty deltas are not progress.
enum class ReadResult { nothing_new, progress, enough, too_large };

// `at_s` counts from just before the connection was opened.
using BodyReader = std::function<ReadResult(int status, std::string_view piece, double at_s)>;

struct HttpRequest {
  std::string path;
  std::string body;  // empty for a GET
  Timeouts timeouts;
  std::map<std::string, std::string> headers;  // beside the usual ones, or in their place
  std::string method;                          // where it is neither GET nor POST
  bool keeps_headers = false;                  // of the reply
};

struct HttpResult {
  Transport transport = Transport::complete;
  int status = 0;
  std::string error;  // for every transport but `complete`
  double seconds = 0;
  std::string content_type;
  std::map<std::string, std::string> headers;  // by their names in lower case
};

struct Fetched {
  HttpResult result;
  std::string body;

  bool ok() const { return result.transport == Transport::complete && result.status == 200; }
};

// A call that should have given a value failed.
struct ApiError : RunError {
  ApiError(const std::string& message, Transport how, int http_status)
      : RunError(message), transport(how), status(http_status) {}
  Transport transport;
  int status;
};

// What /props says.
struct Props {
  int context = 0;  // of one slot; 0 when the server does not say
  std::optional<int> slots;
  bool is_router = false;
  std::string model_path;
  std::string eos_token;
  std::string version;
  std::optional<std::vector<std::string>> media;  // what it takes beside text, as "images"
  bool template_lacks_tools = false;              // it is shown, and has no word of them
  std::map<std::string, std::string> settings;    // those that can bear on a comparison
};

// Its `ca_file`, or else the system's. Empty where OpenSSL finds those by itself.
std::string certificate_file(const Endpoint& endpoint);

}  // namespace bracket
