#pragma once

#include <string>
#include <string_view>

namespace bracket {

struct Url {
  bool tls = false;
  std::string host;  // an IPv6 address has no brackets
  int port = 0;
  std::string base_path;  // ahead of /health and /v1, with no slash at the end

  bool operator==(const Url&) const = default;
};

bool looks_like_url(std::string_view text);
// A trailing "/", "/v1" or "/v1/chat/completions" is dropped. Throws InputError.
Url parse_url(std::string_view text);
// Its origin, and the path and query just as they stand. Throws InputError.
std::pair<Url, std::string> split_url(std::string_view text);
std::string to_string(const Url& url);
bool is_loopback(const Url& url);

}  // namespace bracket
