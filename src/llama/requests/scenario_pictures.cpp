#include "llama/requests/scenario_pictures.hpp"

#include "base/base64.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "llama/media/media.hpp"

namespace bracket {
namespace {

void require_readable(const ScenarioNode& node, const std::string& name, const std::string& file) {
  if (const std::string problem = picture_problem(file); !problem.empty())
    node.refuse("{} cannot be read, since {}; save it as a PNG or a JPEG", name, problem);
}

void require_base64_picture(const ScenarioNode& node, std::string_view text) {
  const std::string file = from_base64(text);
  if (file.empty())
    node.refuse(
        "the picture is not in base64; encode it with `base64 -w0`, or give its file's path as the url");
  require_readable(node, "the picture", file);
}

// The server itself fetches any other URL.
std::string checked_url(const ScenarioNode& node) {
  constexpr std::size_t k_largest_picture = 32U << 20U;
  std::string url = node.text();
  if (url.starts_with("data:")) require_base64_picture(node, std::string_view(url).substr(url.find(',') + 1));
  if (url.starts_with("data:") || contains(url, "://")) return url;
  const fs::path path = fs::path(node.source).parent_path() / expand_home(url);
  const auto file = is_file(path) ? read_file(path, k_largest_picture + 1) : std::nullopt;
  const std::string name = fmt::format("picture '{}'", shorten(path.string(), 200));
  if (!file) node.refuse("{} cannot be opened; give its path from the scenario's folder", name);
  if (file->size() > k_largest_picture) node.refuse("{} is over 32 MiB; make it smaller", name);
  require_readable(node, name, *file);
  return data_url(*file);
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): a scenario's depth is limited
Json with_pictures(const ScenarioNode& body) {
  if (body.json.is_array()) return mapped(body.items(), with_pictures);
  if (!body.json.is_object()) return body.json;
  Json copy = body.json;
  const std::string type = string_at(copy, "type");
  if (type == "image_url" && body["image_url"]["url"].json.is_string()) {
    copy["image_url"]["url"] = checked_url(body["image_url"]["url"]);
  } else if (type == "input_image" && body["image_url"].json.is_string()) {
    copy["image_url"] = checked_url(body["image_url"]);
  } else if (const ScenarioNode data = body["source"]["data"]; type == "image" && data.json.is_string()) {
    require_base64_picture(data, data.text());
  } else {
    for (const auto& item : body.json.items()) copy[item.key()] = with_pictures(body[item.key().c_str()]);
  }
  return copy;
}

}  // namespace bracket
