#include "report/issue/model_source.hpp"

#include <regex>

#include "base/error.hpp"
#include "llama/gguf/header.hpp"

namespace bracket {
namespace {

// Where a download has put the file, in Hugging Face's cache or LM Studio's. Empty for any other place.
std::string repository_in_path(const fs::path& file) {
  static const std::regex k_cached(R"(/(?:models--([\w.-]+?)--|\.lmstudio/models/([\w.-]+)/)([\w.-]+)/)");
  const std::string path = file.generic_string();
  std::smatch found;
  return std::regex_search(path, found, k_cached)
             ? fmt::format("https://huggingface.co/{}{}/{}", found.str(1), found.str(2), found.str(3))
             : "";
}

std::string if_it_fits(const std::string& text, const char* form) {
  constexpr std::size_t k_longest = 200;
  return text.size() < k_longest && std::regex_match(text, std::regex(form)) ? text : "";
}

ModelHeader header_if_any(const fs::path& file) {
  try {
    return read_model_header(file);
  } catch (const InputError&) {
    return {};  // the report may be written on another machine
  }
}

}  // namespace

std::string model_source(const fs::path& file, const std::string& shown_name) {
  constexpr const char* k_link = R"(https://huggingface\.co/[\w.-]+/[\w.-]+/?)";
  constexpr double k_largest_attachment_mb = 25;
  const ModelHeader header = header_if_any(file);
  const double size_mb = static_cast<double>(file_status(file).value_or(FileStatus()).size) / 1e6;
  const std::string architecture = if_it_fits(header.architecture, "[a-z0-9_.-]+");
  const std::string text =
      shown_name + (architecture.empty() ? "" : fmt::format(" (`{}`, {:.0f} MB)", architecture, size_mb));
  for (const std::string& link : {repository_in_path(file), if_it_fits(header.own_url, k_link)}) {
    if (!link.empty()) return fmt::format("{}, from <{}>", text, link);
  }
  if (!architecture.empty() && size_mb < k_largest_attachment_mb)
    return text + ", which is attached. <!-- Zip it, and attach it. -->";
  const std::string base = if_it_fits(header.base_url, k_link);
  return text + (base.empty() ? "" : fmt::format(", made from <{}>", base)) +
         " <!-- Add the link where you got it. -->";
}

}  // namespace bracket
