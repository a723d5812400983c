#include "llama/builds/releases.hpp"

#include "llama/builds/install.hpp"
#include "llama/server/identity.hpp"

namespace bracket {

Releases::Releases(Backend backend, const fs::path& cache)
    : m_backend(std::move(backend)), m_list(cache), m_builds(cache / "builds") {}

fs::path Releases::folder_of(int number, const Asset& asset) const {
  return cached_folder(m_builds, tag_of(number), sha256(asset.name + asset.sha256));
}

bool Releases::is_unpacked(const Release& release) const {
  const auto assets = choose(release);
  return assets && is_complete(folder_of(release.number, assets->server));
}

std::optional<Release> Releases::kept(int number) const {
  const auto found = m_list.kept(number);
  return found && (found->api == m_list.api() || is_unpacked(found->release)) ? std::optional(found->release)
                                                                              : std::nullopt;
}

Release Releases::release(int number) const {
  const auto found = kept(number);
  return found ? *found : m_list.ask_for(number);
}

std::optional<bool> Releases::known(int number) const {
  if (!m_known.contains(number)) {
    const auto found = kept(number);
    if (!found && (m_list.kept(number) || !m_list.was_passed_over(number))) return std::nullopt;
    m_known[number] = found && choose(*found);
  }
  return m_known[number];
}

// A page of the list tells of a hundred releases, but is megabytes long. So it is worth it only in a gap.
bool Releases::has(int number) const {
  constexpr int k_gap = 3;
  if (!known(number) && m_misses >= k_gap) m_list.ask_for_those_around(number);
  if (!known(number)) m_known[number] = choose(m_list.ask_for(number)).has_value();
  m_misses = m_known[number] ? 0 : m_misses + 1;
  return m_known[number];
}

void Releases::refuse(const Release& release) const {
  const std::string tag = tag_of(release.number);
  if (release.assets.empty())
    throw InputError(
        "there is no release {}, or it has no archives yet. About one number in four has none, so try "
        "another, or release:latest",
        tag);
  const Strings backends = backends_in(release, m_platform);
  const std::string lack = fmt::format("release {} has no {} archive for {} {}", tag, m_backend.text(),
                                       m_platform.system, m_platform.processor);
  if (backends.empty())
    throw InputError("{}, nor any other; try another release, or build git:{}", lack, tag);
  throw InputError("{}. It has {}; choose one with --backend, or build git:{}", lack, join(backends, ", "),
                   tag);
}

Releases::Resolved Releases::resolve_number(int number) const {
  // The archive may have been uploaded since we last asked.
  if (const auto found = kept(number); found && !choose(*found)) m_list.distrust(number);
  const Release found = release(number);
  const auto assets = choose(found);
  if (!assets) refuse(found);
  return {number, *assets};
}

Releases::Resolved Releases::resolve_latest() const {
  std::vector<Release> newest;
  try {
    newest = m_list.ask_for_newest();
  } catch (const WebError& error) {
    for (const int number : m_list.kept_numbers()) {
      if (const auto found = kept(number); found && is_unpacked(*found))
        return {number, choose(*found).value(),
                fmt::format("release:latest is taken to be {}, the newest in the cache, since {}",
                            tag_of(number), error.what())};
    }
    throw;
  }
  for (const Release& it : newest) {
    const auto assets = choose(it);
    if (!assets) continue;
    return {it.number, *assets,
            &it == newest.data()
                ? ""
                : fmt::format("release:latest is {}, since the newer ones, up to {}, have no {} archive",
                              tag_of(it.number), tag_of(newest[0].number), m_backend.text())};
  }
  // The very newest may still be uploading.
  for (const Release& it : newest) {
    if (!backends_in(it, m_platform).empty()) refuse(it);
  }
  const int number = m_list.ask_for_build_of("latest");
  if (number == 0) throw InputError("{} lists no release of llama.cpp; check GITHUB_API_URL", m_list.api());
  return resolve_number(number);
}

Releases::Resolved Releases::resolve(const std::string& ref) const {
  if (ref == "latest") return resolve_latest();
  const int number = ref.starts_with('v') ? m_list.ask_for_build_of(ref) : number_of_tag(ref);
  if (number == 0) throw InputError("there is no release {}; give a build such as release:b9222", ref);
  return resolve_number(number);
}

CachedBuild Releases::get(int number, const Reporter& reporter) const {
  const Release found = release(number);
  const auto assets = choose(found);
  if (!assets) refuse(found);
  const fs::path folder = folder_of(number, assets->server);
  // Each release has a runtime of its own name, but they differ only from one version of CUDA to the next.
  const fs::path runtime =
      cached_folder(m_builds, "cudart", sha256(assets->backend.text() + m_platform.processor));
  try {
    CachedBuild build = use_cached(folder, m_limit_bytes, [&] {
      std::uintmax_t bytes = install_server(assets->server, folder, reporter);
      if (assets->runtime) {
        const CachedBuild held = use_cached(
            runtime, m_limit_bytes, [&] { return install_runtime(*assets->runtime, runtime, reporter); });
        bytes += add_runtime(runtime, folder);
      }
      return bytes;
    });
    mark_used(runtime);
    return build;
  } catch (const BadAsset& error) {
    m_list.distrust(number);  // it may have been uploaded anew
    throw BuildError(tag_of(number), error.what());
  }
}

}  // namespace bracket
