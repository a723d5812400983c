#include "llama/builds/images.hpp"

#include <regex>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "llama/builds/assets.hpp"
#include "llama/builds/build_cache.hpp"
#include "llama/builds/tool_run.hpp"
#include "llama/client/download.hpp"

namespace bracket {
namespace {

// What stands between the two marks; empty when they are not there.
std::string part_between(const std::string& text, const std::string& start, char end) {
  const auto at = text.find(start);
  return at == std::string::npos ? "" : split(text.substr(at + start.size()), end)[0];
}

// Even a public image needs one. The registry's refusal says where to get it.
std::string anonymous_token(const Fetched& refusal) {
  const std::string challenge = variable(refusal.result.headers, "www-authenticate");
  const auto field = [&](const std::string& name) { return part_between(challenge, name + "=\"", '"'); };
  if (!looks_like_url(field("realm"))) return "";
  const Fetched reply = fetch_from_web(fmt::format(
      "{}?service={}&scope={}", field("realm"), url_encoded(field("service")), url_encoded(field("scope"))));
  return string_at(parse_json(reply.body).value_or(Json()), "token");
}

}  // namespace

std::optional<Image> image_in(const Command& command) {
  static const std::regex k_image(
      R"(([\w.:-]+/[\w./-]*llama\.cpp:(?:server|full)[a-z0-9-]*?)(?:-(b\d{1,6}))?(?:@sha256:\w+)?)");
  constexpr std::size_t k_longest = 300;
  Strings words = command.wrapper;
  words.push_back(command.program);
  append(words, command.args);
  const auto run = std::ranges::find(words, "run");
  for (auto word = run; word != words.end() && command.wrapping != Wrapping::none; ++word) {
    std::smatch found;
    if (word->size() < k_longest && std::regex_match(*word, found, k_image))
      return Image{{words.begin(), run[-1] == "container" ? run - 1 : run},
                   *word,
                   found[1],
                   number_of_tag(found.str(2))};
  }
  return std::nullopt;
}

std::vector<int> builds_in_registry(const std::string& series) {
  constexpr int k_most_pages = 500;
  const auto slash = series.find('/');
  const auto colon = series.rfind(':');
  const std::string host = series.substr(0, slash);
  const std::string origin = (is_loopback(parse_url("http://" + host)) ? "http://" : "https://") + host;
  const std::string prefix = series.substr(colon + 1) + "-";
  std::string path = fmt::format("/v2{}/tags/list?n=1000", series.substr(slash, colon - slash));
  std::string token;
  std::vector<int> numbers;
  for (int page = 0; !path.empty() && page < k_most_pages; ++page) {
    Fetched reply = fetch_from_web(origin + path, token);
    if (reply.result.status == 401) reply = fetch_from_web(origin + path, token = anonymous_token(reply));
    if (!reply.ok())
      throw WebError("{} does not list the tags of {} (HTTP {}); only a public image can be searched", host,
                     series, reply.result.status);
    const Json list = parse_json(reply.body).value_or(Json());
    for (const Json& it : member(list, "tags")) {
      const std::string tag = it.is_string() ? it.get<std::string>() : "";
      if (tag.starts_with(prefix)) numbers.push_back(number_of_tag(tag.substr(prefix.size())));
    }
    path = part_between(variable(reply.result.headers, "link"), "<", '>');
    if (looks_like_url(path)) path = split_url(path).second;
  }
  std::erase(numbers, 0);
  std::ranges::sort(numbers);
  return numbers;
}

void pull_image(const Strings& engine, const std::string& name, const Reporter& reporter) {
  const TempFolder folder;
  const auto succeeds = [&](const Strings& more, const char* log) {
    Strings words = engine;
    append(words, more);
    return run_tool(words, current_environment(), folder.path(), folder.path() / log, {}).succeeded();
  };
  if (succeeds({"image", "inspect", name}, "inspect")) return;
  reporter.say("pulling " + name);
  if (!succeeds({"pull", name}, "pull"))
    throw RunError("{} cannot be pulled: {}", name,
                   first_build_error(read_file(folder.path() / "pull", 1U << 20U).value_or("")));
}

}  // namespace bracket
