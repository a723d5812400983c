#include "llama/server/log.hpp"

#include <regex>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_part = 256U << 10U;

// Newer builds begin each line with "0.00.484.343 E ".
char level_of(std::string_view line) {
  const auto end = line.find_first_not_of("0123456789.");
  const bool has_prefix = end != std::string_view::npos && end >= 12 && line.size() > end + 2 &&
                          line[end] == ' ' && line[end + 2] == ' ';
  return has_prefix ? line[end + 1] : ' ';
}

std::string_view unstamped(std::string_view line) {
  return level_of(line) == ' ' ? line : line.substr(line.find(' ') + 3);
}

// From "common.cpp:1489: " on. An abort writes past the logger, so its words may follow another line's start.
std::string_view abort_message(std::string_view line) {
  static const std::regex k_place(R"(/([\w-]+\.(c|cpp|cu|cuh|h):\d+: ))");
  constexpr std::size_t k_longest_start = 1000;
  const std::string_view start = line.substr(0, k_longest_start);
  std::match_results<std::string_view::const_iterator> found;
  if (!contains(start, ".c") && !contains(start, ".h:")) return {};
  return std::regex_search(start.begin(), start.end(), found, k_place)
             ? line.substr(static_cast<std::size_t>(found.position(1)))
             : std::string_view();
}

std::string cleaned(std::string_view line) {
  const std::string_view message = abort_message(line);
  return shorten(trim(message.empty() ? unstamped(line) : message), 300);
}

bool mentions(std::string_view line, std::initializer_list<std::string_view> words) {
  const std::string text = lower(line);
  return std::ranges::any_of(words, [&](auto word) { return contains(text, word); });
}

// The server goes on without.
bool is_harmless_shortage(std::string_view line) {
  return mentions(line, {"pinned memory", "failed to mlock"});
}

bool names_shortage(std::string_view line) {
  return !is_harmless_shortage(line) &&
         mentions(line, {"out of memory", "outofmemory", "outofdevicememory", "outofhostmemory",
                         "out_of_device_memory", "out_of_host_memory", "out_of_resources", "bad_alloc",
                         "failed to allocate", "cannot allocate", "can't allocate", "unable to allocate",
                         "memory allocation", "alloc_failed", "insufficient memory", "not enough memory"});
}

// 2 names a cause, 1 only sounds like trouble.
int weight_of(std::string_view line) {
  const char level = level_of(line);
  // --fit tries the model first, and blames memory for whatever goes wrong.
  if (contains(line, "to fit params") || is_harmless_shortage(line)) return 0;
  if (!abort_message(line).empty()) return 2;
  if (level == 'I' || level == 'D' || line.starts_with("INFO ") || contains(line, "- kv ") ||
      line.starts_with("  "))
    return 0;
  const bool names_cause =
      names_shortage(line) ||
      mentions(line, {"error: ", "error while ", "error loading model", "symbol lookup error", "assert",
                      "failed to open gguf", "gguf_init_from", "couldn't bind", "failed to create mtp",
                      "not a complete embedded", "is disabled", "cuda error"});
  if (level == 'W' || mentions(line, {"warn"})) return names_cause ? 1 : 0;
  if (names_cause) return 2;
  return level == 'E' ||
                 mentions(line, {"error", "failed", "fatal", "invalid", "not found", "cannot ", "unable to"})
             ? 1
             : 0;
}

}  // namespace

std::string read_log(const fs::path& path, std::size_t offset) {
  std::error_code error;
  const std::size_t size = fs::file_size(path, error);
  if (error || size <= offset) return "";
  std::string text = read_file(path, size - offset > 2 * k_part ? k_part : 2 * k_part, offset).value_or("");
  if (size - offset > 2 * k_part) text += "\n" + read_file(path, k_part, size - k_part).value_or("");
  return strip_colour(text);
}

std::string line_that_matters(std::string_view log, bool or_the_last) {
  auto lines = split(trim(log), '\n');
  // A server that dies may get no further than the time of its next line.
  if (lines.size() > 1 && lines.back().find_first_not_of("0123456789. ") == std::string::npos)
    lines.pop_back();
  std::size_t best = lines.size() - 1;
  int best_weight = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (contains(lines[i], "what():")) return cleaned(lines[i]);
    if (const int weight = weight_of(lines[i]); weight > best_weight) {
      best = i;
      best_weight = weight;
    }
  }
  return best_weight > 0 || or_the_last ? cleaned(lines[best]) : "";
}

bool lacks_memory(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), names_shortage);
}

std::string lacking_memory(std::string_view line, std::string_view log) {
  if (!names_shortage(line)) return "";
  const std::string said =
      fmt::format("{}\n{}", line, join(filtered(split(log, '\n'), names_shortage), "\n"));
  // ROCm's code is CUDA's, and says cudaMalloc too.
  if (mentions(said, {"rocm", "hipmalloc"}) || (mentions(said, {"cuda"}) && contains(log, "ROCm")))
    return "GPU memory (ROCm)";
  if (mentions(said, {"cuda_host", "vulkan_host", "outofhostmemory"})) return "host memory";
  if (mentions(said, {"cuda"})) return "GPU memory (CUDA)";
  if (mentions(said, {"vulkan", "outofdevicememory"})) return "GPU memory (Vulkan)";
  return mentions(said, {"bad_alloc", "ggml_aligned_malloc", "cpu", "cannot allocate"}) ? "host memory"
                                                                                        : "memory";
}

bool lacks_port(std::string_view text) {
  return mentions(text, {"couldn't bind", "already in use", "port is already allocated"});
}

std::string cpu_features(std::string_view log) {
  const auto start = log.find("system_info");
  if (start == std::string_view::npos) return "";
  Strings features;
  for (const auto& field : split(log.substr(start, log.find('\n', start) - start), '|')) {
    std::string_view name = trim(field);
    if (!name.ends_with(" = 1")) continue;
    name.remove_suffix(4);
    add_once(features, std::string(name.substr(name.find_last_of(" \"") + 1)));
  }
  std::ranges::sort(features);
  return join(features, " ");
}

std::string config_files(std::string_view log) {
  constexpr std::string_view k_marker = "using config file:";
  Strings files;
  for (const auto& line : split(log, '\n')) {
    if (const auto at = line.find(k_marker); at != std::string::npos)
      add_once(files, shorten(trim(line.substr(at + k_marker.size())), 200));
  }
  return files.empty() ? "none" : join(files, ", ");
}

bool hides_loading(std::string_view log) {
  return !contains(log, "load_tensors") &&
         std::ranges::any_of(split(log, '\n'), [](const std::string& it) { return level_of(it) == 'I'; });
}

std::string no_gpu_line(std::string_view log) {
  const auto lines = split(log, '\n');
  for (const char* words : {"ggml_cuda_init: failed to initialize", "no usable GPU found",
                            "not compiled with GPU offload support", "ggml_vulkan: No devices found"}) {
    if (const auto* line = find_or_null(lines, [&](const std::string& it) { return contains(it, words); }))
      return cleaned(*line);
  }
  return "";
}

}  // namespace bracket
