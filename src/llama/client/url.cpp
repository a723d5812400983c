#include "llama/client/url.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace bracket {

bool looks_like_url(std::string_view text) {
  const std::string start = lower(text.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

Url parse_url(std::string_view text) {
  if (text.find_first_of("@?# \t\n") != std::string_view::npos) {
    // Not quoted, because such a URL often holds a secret.
    throw InputError(
        "the URL holds a user name, a query or a space; write it like http://host:8080, and give a key with "
        "--api-key");
  }
  Url url;
  url.tls = lower(text).starts_with("https");
  std::string_view rest = text.substr(text.find("//") + 2);
  std::string_view path = rest.substr(std::min(rest.find('/'), rest.size()));
  rest.remove_suffix(path.size());

  const auto colon = rest.find(':', rest.starts_with('[') ? rest.find(']') : 0);
  url.port = colon == std::string_view::npos ? (url.tls ? 443 : 80)
                                             : parse_count("port", rest.substr(colon + 1), 1, 65535);
  rest = rest.substr(0, colon);
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  url.host = lower(rest);
  if (url.host.empty()) throw InputError("'{}' names no host; write it like http://host:8080", text);

  for (const std::string_view tail : {"/", "/chat/completions", "/v1", "/"}) {
    if (path.ends_with(tail)) path.remove_suffix(tail.size());
  }
  url.base_path = path;
  return url;
}

std::pair<Url, std::string> split_url(std::string_view text) {
  const auto path_at = std::min(text.find_first_of("/?#", text.find("//") + 2), text.size());
  const std::string path(text.substr(path_at, text.find('#') - path_at));
  return {parse_url(text.substr(0, path_at)), path.starts_with('/') ? path : "/" + path};
}

std::string to_string(const Url& url) {
  const std::string host = contains(url.host, ":") ? "[" + url.host + "]" : url.host;
  return fmt::format("{}://{}:{}{}", url.tls ? "https" : "http", host, url.port, url.base_path);
}

bool is_loopback(const Url& url) {
  return url.host.starts_with("127.") || is_one_of(url.host, {"localhost", "::1", "0.0.0.0"});
}

}  // namespace bracket
