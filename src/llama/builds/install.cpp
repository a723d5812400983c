#include "llama/builds/install.hpp"

#include "base/archive.hpp"
#include "base/clock.hpp"
#include "base/units.hpp"
#include "llama/client/download.hpp"
#include "llama/server/identity.hpp"

namespace bracket {
namespace {

constexpr std::uintmax_t k_largest_archive = 4ULL << 30U;
constexpr std::uintmax_t k_largest_unpacked = 8ULL << 30U;

double in_mb(std::uintmax_t bytes) {
  return static_cast<double>(bytes) / 1e6;
}

void download_asset(const Asset& asset, const fs::path& file, const Reporter& reporter) {
  const std::uintmax_t kept = file_status(file).value_or(FileStatus()).size;
  reporter.say(
      fmt::format("downloading {}, {:.1f} MB{}", asset.name, in_mb(asset.bytes),
                  kept > 0 ? fmt::format(", of which {:.1f} MB are here already", in_mb(kept)) : ""));
  const double start_s = now_s();
  const auto show = [&](std::uintmax_t bytes) {
    const double rate = in_mb(bytes > kept ? bytes - kept : bytes) / (now_s() - start_s);
    reporter.show(fmt::format("{:.0f} of {:.0f} MB, at {:.1f} MB/s", in_mb(bytes), in_mb(asset.bytes), rate));
  };
  try {
    if (download(asset.url, file, asset.bytes, show)) return;
  } catch (const WebError& error) {
    throw WebError("{} cannot be downloaded: {}{}", asset.name, error.what(),
                   file_status(file).value_or(FileStatus()).size > 0
                       ? ". Another try goes on where this one stopped"
                       : "; check the network, and try again");
  }
  fs::remove(file);
  throw BadAsset("{} is listed, but is not there (HTTP 404); try another release", asset.name);
}

// A download may have been spoilt on its way, or by the piece that it went on from, so it gets a second try.
void download_checked(const Asset& asset, const fs::path& file, const Reporter& reporter) {
  if (asset.bytes > k_largest_archive)
    throw BadAsset("{} is over the limit of {} GiB", asset.name, k_largest_archive >> 30U);
  for (int tries = 1;; ++tries) {
    download_asset(asset, file, reporter);
    const std::string sum = asset.sha256.empty() ? "" : FileHashes().of(file);
    if (sum == asset.sha256) return;
    fs::remove(file);
    if (tries == 2)
      throw BadAsset(
          "{} does not match its SHA-256 digest ({} where {} is listed), so it was not unpacked; a proxy "
          "may have changed it, or else try another release",
          asset.name, sum.substr(0, 12), asset.sha256.substr(0, 12));
  }
}

std::uintmax_t unpack_asset(const Asset& asset, const fs::path& folder, const fs::path& place,
                            const Reporter& reporter) {
  const fs::path file = download_beside(folder);
  download_checked(asset, file, reporter);
  reporter.show("unpacking");
  try {
    const std::uintmax_t bytes = unpack(file, place, k_largest_unpacked);
    fs::remove(file);
    return bytes;
  } catch (const ArchiveError& error) {
    fs::remove(file);
    throw BadAsset("{} cannot be unpacked: {}; try another release", asset.name, error.what());
  }
}

}  // namespace

std::uintmax_t install_server(const Asset& asset, const fs::path& folder, const Reporter& reporter) {
  const fs::path place = folder / "archive";
  const fs::path server = folder / k_cached_server;
  const std::uintmax_t bytes = unpack_asset(asset, folder, place, reporter);
  for (const auto& it : fs::recursive_directory_iterator(place)) {
    if (it.path().filename() != server.filename() || !it.is_regular_file()) continue;
    // A zip may not say which files are programs.
    fs::permissions(it, fs::perms::owner_exec, fs::perm_options::add);
    fs::create_directory(server.parent_path().parent_path());
    fs::rename(it.path().parent_path(), server.parent_path());
    return bytes;
  }
  throw BadAsset("{} holds no {}; try another release", asset.name, base_name(server));
}

std::uintmax_t install_runtime(const Asset& asset, const fs::path& folder, const Reporter& reporter) {
  return unpack_asset(asset, folder, folder / k_cached_runtime, reporter);
}

std::uintmax_t add_runtime(const fs::path& runtime, const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& it : fs::recursive_directory_iterator(runtime / k_cached_runtime)) {
    const fs::path place = (folder / k_cached_server).parent_path() / it.path().filename();
    if (!it.is_regular_file() || fs::exists(fs::symlink_status(place))) continue;
    // A hard link takes no room, and outlasts the runtime's own folder.
    std::error_code has_no_links;
    fs::create_hard_link(fs::canonical(it), place, has_no_links);
    if (has_no_links && fs::copy_file(it, place)) bytes += it.file_size();
  }
  return bytes;
}

}  // namespace bracket
