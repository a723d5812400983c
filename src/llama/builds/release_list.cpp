#include "llama/builds/release_list.hpp"

#include "base/json_fields.hpp"
#include "base/lists.hpp"
#include "base/masking.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"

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

void ReleaseList::forget(int number) const {
  std::error_code ignored;
  fs::remove(file_of(number), ignored);
}

Release ReleaseList::keep(Release release) const {
  std::error_code ignored;  // writing tells of it
  fs::create_directories(m_folder, ignored);
  write_file(file_of(release.number), to_text(encode(Kept{release, m_api})));
  return release;
}

std::optional<std::string> ReleaseList::ask(const std::string& path) const {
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
  if (status == 404) return std::nullopt;
  if (status == 401 && !m_token.empty())
    throw WebError(
        "GitHub does not take your GITHUB_TOKEN (HTTP 401); renew it, or unset it, since none is needed");
  const auto reply = parse_json(fetched.body);
  if (status == 200 && reply && (reply->is_array() || reply->contains("tag_name"))) return fetched.body;
  const std::string message = shorten(string_at(reply.value_or(Json()), "message"), 200);
  throw WebError(
      "{} answers HTTP {} with no list of releases{}; check GITHUB_API_URL and any proxy, or try again later",
      m_api, status, message.empty() ? "" : " (" + message + ")");
}

Release ReleaseList::ask_for(int number) const {
  return keep({number, assets_in(parse_json(ask("/tags/" + tag_of(number)).value_or("")).value_or(Json()))});
}

std::vector<Release> ReleaseList::ask_for_newest() const {
  std::vector<Release> releases;
  for (const Json& it : parse_json(ask("?per_page=30").value_or("")).value_or(Json())) {
    if (const int number = number_of_tag(string_at(it, "tag_name"));
        number > 0 && member(it, "draft") != true)
      releases.push_back(keep({number, assets_in(it)}));
  }
  std::ranges::sort(releases, std::greater(), &Release::number);
  return releases;
}

int ReleaseList::ask_for_build_of(const std::string& version) const {
  const fs::path file = m_folder / (url_encoded(version) + ".txt");
  if (const auto known = read_file(file, 32)) return number_of_tag(*known);
  const bool is_latest = version == "latest";
  const Json release =
      parse_json(ask(is_latest ? "/latest" : "/tags/" + url_encoded(version)).value_or("")).value_or(Json());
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
