#include "llama/builds/assets.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/machine.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

struct Offer {
  const Asset* asset;
  Backend backend;
  bool is_runtime = false;
};

std::optional<Backend> backend_named(const std::string& text) {
  static const std::regex k_backend("([a-z]+)(?:[-:@ ]?(?:cu)?([a-z0-9.-]+))?");
  constexpr std::size_t k_longest = 40;
  std::smatch found;
  if (text.size() > k_longest || !std::regex_match(text, found, k_backend)) return std::nullopt;
  if (found[1] == "hip") return Backend{"rocm", found[2]};
  // Windows once had an archive for each instruction set.
  return text == "avx2" ? Backend{"cpu"} : Backend{found[1], found[2]};
}

std::vector<Offer> offers_in(const Release& release, const Platform& platform) {
  static const std::regex k_name(
      R"((cudart-)?llama-(?:b\d+-)?bin-([a-z]+)-(?:(.+)-)?([a-z0-9]+)\.(?:zip|tar\.gz))");
  std::vector<Offer> offers;
  for (const Asset& it : release.assets) {
    std::smatch found;
    if (!std::regex_match(it.name, found, k_name) || found[2] != platform.system ||
        found[4] != platform.processor)
      continue;
    if (const auto backend = backend_named(found[3].matched ? found[3].str() : "cpu"))
      offers.push_back({&it, *backend, found[1].matched});
  }
  // Where a build has both, its zip has a copy for each link.
  std::ranges::stable_sort(offers, {}, [](const Offer& it) {
    const auto numbers = mapped(split(it.backend.version, '.'),
                                [](const std::string& part) { return to_number(part).value_or(0); });
    return std::tuple(it.backend.name, numbers, it.backend.version, it.asset->name.ends_with(".zip"));
  });
  return offers;
}

}  // namespace

Backend parse_backend(std::string_view text) {
  if (const auto backend = backend_named(lower(trim(text)))) return *backend;
  throw InputError("--backend '{}' names no backend; write cpu, vulkan, cuda, cuda-13 or the like",
                   shorten(text, 60));
}

Platform own_platform() {
  const std::string system = this_machine().system;
  const std::string processor = system.substr(system.rfind(' ') + 1);
  return {"ubuntu", processor == "x86_64" ? "x64" : processor == "aarch64" ? "arm64" : processor};
}

std::optional<ChosenAssets> choose_assets(const Release& release, const Backend& wanted,
                                          const Platform& platform) {
  const std::vector<Offer> offers = offers_in(release, platform);
  const Offer* server = find_or_null(offers, [&](const Offer& it) {
    return !it.is_runtime && it.backend.name == wanted.name &&
           (wanted.version.empty() || (it.backend.version + ".").starts_with(wanted.version + "."));
  });
  if (server == nullptr) return std::nullopt;
  const Offer* runtime = find_or_null(
      offers, [&](const Offer& it) { return it.is_runtime && it.backend.text() == server->backend.text(); });
  return ChosenAssets{*server->asset, runtime == nullptr ? std::nullopt : std::optional(*runtime->asset),
                      server->backend};
}

Strings backends_in(const Release& release, const Platform& platform) {
  Strings backends;
  for (const Offer& it : offers_in(release, platform)) {
    if (!it.is_runtime) add_once(backends, it.backend.text());
  }
  return backends;
}

int number_of_tag(std::string_view tag) {
  constexpr std::size_t k_longest = 7;
  const bool is_tag = tag.starts_with('b') && tag.size() > 1 && tag.size() <= k_longest &&
                      tag.find_first_not_of("0123456789", 1) == std::string_view::npos;
  return is_tag ? std::stoi(std::string(tag.substr(1))) : 0;
}

std::string commits_link(int good, int bad) {
  return fmt::format("{}b{}...b{}", k_commits_page, good, bad);
}

}  // namespace bracket
