#include "llama/client/download.hpp"

#include "base/environment.hpp"
#include "base/os/interrupt.hpp"
#include "llama/client/web_get.hpp"

namespace bracket {
namespace {

constexpr int k_web_tries = 3;  // in a row that get no further

// `reader` also gets the bodies of redirects.
HttpResult get_once(std::string url, const std::string& token,
                    const std::map<std::string, std::string>& headers, const BodyReader& reader) {
  constexpr int k_most_redirects = 10;
  const Url home = split_url(url).first;
  for (int hop = 0; hop <= k_most_redirects; ++hop) {
    const auto [origin, path] = split_url(url);
    if (home.tls && !origin.tls) throw WebError("{} sends us on to a host without HTTPS", home.host);
    auto own = headers;
    if (origin == home && !token.empty()) own["Authorization"] = "Bearer " + token;
    HttpResult result = web_get(origin, path, own, reader);
    if (interrupted()) throw RunError("it was interrupted");
    url = variable(result.headers, "location");
    if (result.status / 100 != 3 || url.empty()) return result;
    if (!looks_like_url(url))
      url.insert(0, to_string(origin) +
                        (url.starts_with('/') ? "" : path.substr(0, path.rfind('/', path.find('?')) + 1)));
  }
  throw WebError("{} redirects over {} times", home.host, k_most_redirects);
}

bool may_work_later(const HttpResult& result) {
  return result.status >= 500 ||
         (result.transport != Transport::complete && result.transport != Transport::too_large);
}

void wait_after(int tries) {
  pause_for(0.5 * tries);
}

[[noreturn]] void fail_to_write(const fs::path& file) {
  throw fs::filesystem_error("", file, std::error_code(errno, std::generic_category()));
}

}  // namespace

Fetched fetch_from_web(const std::string& url, const std::string& token,
                       const std::map<std::string, std::string>& headers) {
  constexpr std::size_t k_largest_reply = 32U << 20U;
  for (int tries = 1;; ++tries) {
    std::string body;
    const HttpResult result =
        get_once(url, token, headers, [&](int status, std::string_view piece, double /*at_s*/) {
          if (status / 100 != 3) body += piece;
          return body.size() > k_largest_reply ? ReadResult::too_large : ReadResult::progress;
        });
    if (may_work_later(result) && tries < k_web_tries) {
      wait_after(tries);
      continue;
    }
    if (result.transport == Transport::too_large)
      throw WebError("the reply is over {} MiB", k_largest_reply >> 20U);
    if (result.transport != Transport::complete) throw WebError(result.error);
    return {result, std::move(body)};
  }
}

bool download(const std::string& url, const fs::path& file, std::uintmax_t size,
              const std::function<void(std::uintmax_t bytes)>& on_progress) {
  const Fd out = open_file(file, Open::append_or_make);
  if (!out) fail_to_write(file);
  std::uintmax_t bytes = file_status(out).value_or(FileStatus()).size;
  const auto start_over = [&] {
    if (!truncate_file(out, bytes = 0)) fail_to_write(file);
  };
  if (bytes > size) start_over();
  std::uintmax_t furthest = bytes;
  for (int tries = 1; bytes < size; ++tries) {
    std::map<std::string, std::string> headers;
    if (bytes > 0) headers["Range"] = fmt::format("bytes={}-", bytes);
    bool is_first = true;
    const HttpResult result =
        get_once(url, "", headers, [&](int status, std::string_view piece, double /*at_s*/) {
          if (status != 200 && status != 206) return ReadResult::nothing_new;
          // The host may not know ranges.
          if (std::exchange(is_first, false) && status == 200) start_over();
          if (piece.size() > size - bytes) return ReadResult::too_large;
          if (!write_all(out.get(), piece)) fail_to_write(file);
          on_progress(bytes += piece.size());
          return ReadResult::progress;
        });
    if (result.status == 404 || result.status == 410) return false;
    const bool is_other_file = result.transport == Transport::too_large ||
                               (result.status == 200 && result.transport == Transport::complete &&
                                bytes < size && result.headers.contains("content-length"));
    if (result.status == 416 || is_other_file) start_over();
    if (is_other_file)
      throw WebError("its host sends something of another size, as a network's login page would be");
    // A trickle is no progress.
    if (bytes > furthest + std::min<std::uintmax_t>(size / 10, 1U << 20U)) tries = 0;
    furthest = std::max(furthest, bytes);
    const bool is_refused = result.status >= 400 && result.status < 500 && result.status != 416;
    if (bytes < size && (is_refused || tries == k_web_tries))
      throw WebError(result.status >= 400   ? fmt::format("its host answers HTTP {}", result.status)
                     : result.error.empty() ? "it ends too early"
                                            : result.error);
    wait_after(tries);
  }
  return true;
}

}  // namespace bracket
