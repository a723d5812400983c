#pragma once

#include <cstdint>
#include <optional>

#include "base/text.hpp"

// The archives of upstream's releases, and which of them is for us.
namespace bracket {

struct Backend {
  std::string name;     // "cuda"
  std::string version;  // "12" stands for 12.4 too, and none for any

  // "cuda-12.4".
  std::string text() const { return version.empty() ? name : name + "-" + version; }
};

// "cuda", "cuda12", "CUDA-12.4", "sycl-fp16". Throws InputError.
Backend parse_backend(std::string_view text);

struct Asset {
  std::string name;
  std::string url;
  std::uint64_t bytes = 0;
  std::string sha256;  // empty for those that were uploaded before GitHub gave one
};

struct Release {
  int number = 0;
  std::vector<Asset> assets;  // none when there is no such release
};

// As the archives name them.
struct Platform {
  std::string system;
  std::string processor;
};
Platform own_platform();

struct ChosenAssets {
  Asset server;
  std::optional<Asset> runtime;  // CUDA's libraries
  Backend backend;               // with its whole version
};

// Of several versions it takes the lowest, which runs on the most drivers and cards.
std::optional<ChosenAssets> choose_assets(const Release& release, const Backend& wanted,
                                          const Platform& platform);

// "cpu", "cuda-12.4".
Strings backends_in(const Release& release, const Platform& platform);

// "b9222", and back. The second gives 0 for anything else.
inline std::string tag_of(int number) {
  return fmt::format("b{}", number);
}
int number_of_tag(std::string_view tag);

// The page that lists the commits after one build, up to another.
constexpr const char* k_commits_page = "https://github.com/ggml-org/llama.cpp/compare/";
std::string commits_link(int good, int bad);

}  // namespace bracket
