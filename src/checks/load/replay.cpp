#include "checks/load/replay.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_replay = 256U << 20U;

ReplayedRequest read_request(const Json& line, const std::string& place) {
  const Json& body = member(line, "body").is_object() ? member(line, "body") : line;
  const Json& messages = member(body, "messages");
  const bool is_chat =
      messages.is_array() && !messages.empty() &&
      std::ranges::all_of(messages, [](const Json& it) { return !string_at(it, "role").empty(); });
  if (!is_chat && string_at(body, "prompt").empty())
    throw InputError(
        place +
        R"( is not a request; write it like {"messages": [{"role": "user", "content": "Hello"}]} or {"prompt": "Hello"})");
  if (count_at(body, "n") > 1)
    throw InputError(place + " asks for several replies in one stream; remove its n");
  ReplayedRequest request{.path = is_chat ? "/v1/chat/completions" : "/v1/completions",
                          .body = to_text(body),
                          .wants_cache = member(body, "cache_prompt") == true};
  for (const char* key : {"max_tokens", "max_completion_tokens", "n_predict"}) {
    const Json& limit = member(body, key);
    if (!limit.is_null() && !limit.is_number())
      throw InputError("{} has {} for {}; give a number", place, shorten(to_text(limit), 40), key);
    if (count_at(body, key) > 0) request.max_tokens = count_at(body, key);
  }
  return request;
}

}  // namespace

Replay load_replay(const std::string& path) {
  const std::string text = read_text_file(path, "--replay", k_largest_replay);
  Replay requests;
  // A list, or a single request over many lines, is what `jq` and editors make of such a file.
  if (const auto whole = parse_json(text)) {
    for (const Json& item : whole->is_array() ? *whole : Json::array({*whole}))
      requests.push_back(
          read_request(item, fmt::format("--replay '{}': item {}", path, requests.size() + 1)));
  } else {
    int number = 0;
    for (const auto& line : split(text, '\n')) {
      const std::string place = fmt::format("--replay '{}': line {}", path, ++number);
      if (trim(line).empty()) continue;
      const auto json = parse_json(line);
      if (!json)
        throw InputError("{} is not JSON: {}; put one whole request on each line", place, shorten(line, 60));
      requests.push_back(read_request(*json, place));
    }
  }
  if (requests.empty()) throw InputError("--replay '{}' holds no request; put one on each line", path);
  return requests;
}

}  // namespace bracket
