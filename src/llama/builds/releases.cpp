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

Release Releases::release(int number) const {
  const auto kept = m_list.kept(number);
  return kept && (kept->api == m_list.api() || is_unpacked(kept->release)) ? kept->release
                                                                           : m_list.ask_for(number);
}

void Releases::refuse(const Release& release) const {
  const std::string tag = tag_of(release.number);
  if (release.assets.empty())
    throw InputError("there is no release {}. About one build in four has none, so try {} or {}", tag,
                     tag_of(release.number - 1), tag_of(release.number + 1));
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
  if (const auto kept = m_list.kept(number); kept && !choose(kept->release)) m_list.forget(number);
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
      const Release kept = m_list.kept(number).value_or(ReleaseList::Kept()).release;
      if (is_unpacked(kept))
        return {number, choose(kept).value(),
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
    m_list.forget(number);  // it may have been uploaded anew
    throw BuildError(tag_of(number), error.what());
  }
}

}  // namespace bracket
