#include "llama/builds/release_list.hpp"

#include <set>
#include <span>

#include "base/json_fields.hpp"
#include "base/lists.hpp"
#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "llama/server/identity.hpp"

namespace bracket {

BRACKET_FIELDS(Asset, name, url, bytes, sha256)
BRACKET_FIELDS(Release, number, assets)
BRACKET_FIELDS(ReleaseList::Kept, release, api)

namespace {

std::vector<Asset> assets_in(const Json& release) {
  constexpr std::size_t k_longest_name = 200;
  constexpr std::string_view k_digest = "sha256:";
  std::vector<Asset> assets;
  for (const Json& it : member(release, "assets")) {
    const std::string digest = lower(string_at(it, "digest"));
    const Asset asset{string_at(it, "name"), string_at(it, "browser_download_url"),
                      static_cast<std::uint64_t>(std::clamp(number_at(it, "size").value_or(0), 0.0, 1e18)),
                      digest.starts_with(k_digest) ? digest.substr(k_digest.size()) : ""};
    if (is_one_of(string_at(it, "state"), {"uploaded", ""}) && asset.name.size() < k_longest_name &&
        looks_like_url(asset.url))
      assets.push_back(asset);
  }
  return assets;
}

// How long GitHub wants us to wait. Nothing when the reply is not about its rate limit.
std::optional<double> rate_limit_wait_s(const Fetched& fetched) {
  constexpr double k_unstated_s = 61;  // "at least a minute", says its manual
  const HttpResult& result = fetched.result;
  if (result.status != 403 && result.status != 429) return std::nullopt;
  if (const auto wait_s = to_number(variable(result.headers, "retry-after"))) return wait_s;
  const auto reset = to_number(variable(result.headers, "x-ratelimit-reset"));
  if (reset && variable(result.headers, "x-ratelimit-remaining") == "0")
    return std::max(*reset - static_cast<double>(std::time(nullptr)), 1.0);
  return result.status == 429 || contains(fetched.body, "rate limit") ? std::optional(k_unstated_s)
                                                                      : std::nullopt;
}

}  // namespace

ReleaseList::ReleaseList(const fs::path& cache)
    : m_folder(cache / "releases"),
      m_api(trim(variable(current_environment(), "GITHUB_API_URL"))),
      m_token(trim(variable(current_environment(), "GITHUB_TOKEN"))) {
  keep_secret(m_token);
  if (m_api.empty()) m_api = "https://api.github.com";
  if (m_api.ends_with('/')) m_api.pop_back();
  if (!looks_like_url(m_api) || m_api.find_first_of("@?# ") != std::string::npos)
    throw InputError("GITHUB_API_URL is not a plain URL; write it like https://api.github.com, or unset it");
  if (printable(m_token) != m_token)
    throw InputError("GITHUB_TOKEN holds a line end or the like; set it again");
  for (const auto& line : split(read_file(spans_file(), 1U << 20U).value_or(""), '\n')) {
    const auto ends = mapped(split(line, ' '), number_of_tag);
    if (ends.size() == 2) m_spans.push_back({ends[0], ends[1]});
  }
}

fs::path ReleaseList::spans_file() const {
  return m_folder / ("listed-" + sha256(m_api).substr(0, 12));
}

bool ReleaseList::was_passed_over(int number) const {
  return std::ranges::any_of(m_spans,
                             [&](const Span& it) { return it.oldest <= number && number <= it.newest; });
}

std::optional<ReleaseList::Kept> ReleaseList::kept(int number) const {
  try {
    Kept found;
    decode(parse_json(read_file(file_of(number), 1U << 20U).value_or("")).value_or(Json()), found);
    return found;
  } catch (const std::exception&) {
    return std::nullopt;  // it is asked for again
  }
}

std::vector<int> ReleaseList::kept_numbers() const {
  auto numbers =
      mapped(list_folder(m_folder), [](const fs::path& it) { return number_of_tag(it.stem().string()); });
  std::ranges::sort(numbers, std::greater());
  return numbers;
}

void ReleaseList::distrust(int number) const {
  write_file(file_of(number), to_text(encode(Kept{{number}})));
}

Release ReleaseList::keep(Release release) const {
  std::error_code ignored;  // writing tells of it
  fs::create_directories(m_folder, ignored);
  write_file(file_of(release.number), to_text(encode(Kept{release, m_api})));
  return release;
}

Fetched ReleaseList::ask(const std::string& path) const {
  constexpr double k_longest_wait_s = 20;
  const auto send = [&] {
    try {
      return fetch_from_web(m_api + "/repos/ggml-org/llama.cpp/releases" + path, m_token,
                            {{"Accept", "application/vnd.github+json"}});
    } catch (const WebError& error) {
      throw WebError("the list of releases cannot be had from {}; check the network, and any https_proxy",
                     error.what());
    }
  };
  Fetched fetched = send();
  if (const auto wait_s = rate_limit_wait_s(fetched); wait_s && *wait_s <= k_longest_wait_s) {
    pause_for(*wait_s);
    fetched = send();
  }
  if (const auto wait_s = rate_limit_wait_s(fetched))
    throw WebError(
        "GitHub's rate limit is used up; try again in {}{}", format_seconds(*wait_s),
        m_token.empty() ? ", or set GITHUB_TOKEN, which raises it from 60 requests an hour to 5,000" : "");
  const int status = fetched.result.status;
  constexpr int k_beyond_list = 422;
  if (status == 404 || status == k_beyond_list) return {};
  if (status == 401 && !m_token.empty())
    throw WebError(
        "GitHub does not take your GITHUB_TOKEN (HTTP 401); renew it, or unset it, since none is needed");
  const auto reply = parse_json(fetched.body);
  if (status == 200 && reply && (reply->is_array() || reply->contains("tag_name"))) return fetched;
  const std::string message = shorten(string_at(reply.value_or(Json()), "message"), 200);
  throw WebError(
      "{} answers HTTP {} with no list of releases{}; check GITHUB_API_URL and any proxy, or try again later",
      m_api, status, message.empty() ? "" : " (" + message + ")");
}

Release ReleaseList::ask_for(int number) const {
  return keep({number, assets_in(parse_json(ask("/tags/" + tag_of(number)).body).value_or(Json()))});
}

std::vector<Release> ReleaseList::ask_for_page(int page, int size) const {
  const Fetched fetched = ask(fmt::format("?per_page={}&page={}", size, page));
  const Json list = parse_json(fetched.body).value_or(Json());
  std::vector<Release> releases;
  for (const Json& it : list) {
    if (const int number = number_of_tag(string_at(it, "tag_name"));
        number > 0 && member(it, "draft") != true)
      releases.push_back(keep({number, assets_in(it)}));
  }
  if (releases.empty()) return releases;
  const bool is_last = std::ssize(list) < size && !contains(variable(fetched.result.headers, "link"), "next");
  m_spans.push_back({is_last ? 0 : releases.back().number, releases.front().number});
  constexpr std::size_t k_most_spans = 1000;
  const auto lines = mapped(std::span(m_spans).last(std::min(m_spans.size(), k_most_spans)),
                            [](const Span& it) { return tag_of(it.oldest) + " " + tag_of(it.newest); });
  write_file(spans_file(), join(lines, "\n"));
  return releases;
}

std::vector<Release> ReleaseList::ask_for_newest() const {
  std::vector<Release> releases = ask_for_page(1, 30);
  std::ranges::sort(releases, std::greater(), &Release::number);
  return releases;
}

void ReleaseList::ask_for_those_around(int number) const {
  constexpr int k_last_page = 10;
  constexpr int k_page_size = 100;
  std::set<int> seen;
  for (int page = 1; page >= 1 && seen.insert(page).second;) {
    if (!m_pages.contains(page))
      m_pages[page] = ask_for_page(page, k_page_size).empty() ? Span() : m_spans.back();
    const auto [oldest, newest] = m_pages[page];
    if (number > newest) --page;
    if (number < oldest)
      page = std::min(page + 1 + (oldest - number) / std::max(newest - oldest, 1), k_last_page);
  }
}

int ReleaseList::ask_for_build_of(const std::string& version) const {
  const fs::path file = m_folder / (url_encoded(version) + ".txt");
  if (const auto known = read_file(file, 32)) return number_of_tag(*known);
  const bool is_latest = version == "latest";
  const Json release =
      parse_json(ask(is_latest ? "/latest" : "/tags/" + url_encoded(version)).body).value_or(Json());
  std::string tag = string_at(release, "tag_name");
  for (const Asset& it : assets_in(release)) {
    if (it.name == "nightly-tag.txt") tag = trim(fetch_from_web(it.url).body);
  }
  std::error_code ignored;
  fs::create_directories(m_folder, ignored);
  if (!is_latest && number_of_tag(tag) > 0) write_file(file, tag);
  return number_of_tag(tag);
}

}  // namespace bracket
