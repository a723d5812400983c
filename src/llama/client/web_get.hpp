#pragma once

#include "base/environment.hpp"
#include "llama/client/endpoint.hpp"

namespace bracket {

struct WebProxy {
  Url url;
  std::string login;  // USER:PASSWORD, if it needs one
};

// As curl reads https_proxy, http_proxy, all_proxy and no_proxy. Throws InputError.
std::optional<WebProxy> proxy_for(const Url& url, const Environment& env);

// One GET, through the user's proxy. Debian's cpp-httplib unescapes a redirect's address, which spoils a
// signed one, so this does without it. The result has the headers, and its error names the host.
HttpResult web_get(const Url& origin, const std::string& path,
                   const std::map<std::string, std::string>& headers, const BodyReader& reader);

}  // namespace bracket
