#include "server/identity.hpp"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/stat.h>

#include <array>
#include <memory>
#include <span>

#include "server/libraries.hpp"
#include "util/fd.hpp"
#include "util/lists.hpp"

namespace bracket {
namespace {

class Sha256 {
 public:
  Sha256() { EVP_DigestInit_ex(m_context.get(), EVP_sha256(), nullptr); }
  void add(std::string_view bytes) { EVP_DigestUpdate(m_context.get(), bytes.data(), bytes.size()); }
  std::string hex() {
    std::array<unsigned char, 32> digest{};
    EVP_DigestFinal_ex(m_context.get(), digest.data(), nullptr);
    std::string text;
    for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> m_context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

Strings mapped_llama_libraries(pid_t pid) {
  Strings libraries;
  for (const auto& line :
       split(read_file(fmt::format("/proc/{}/maps", pid), 64U << 20U).value_or(""), '\n')) {
    const auto path = line.find('/');
    if (path != std::string::npos && is_llama_library(line.substr(path)))
      add_once(libraries, replace_all(line.substr(path), " (deleted)", ""));
  }
  std::ranges::sort(libraries);
  return libraries;
}

bool only_runs_other_code(const fs::path& program) {
  const std::string name = program.filename().string();
  return name.starts_with("python") ||
         is_one_of(name, {"sh", "bash", "dash", "zsh", "perl", "node", "uv", "conda", "mamba", "micromamba"});
}

Strings code_files(const fs::path& program, const std::vector<pid_t>& family) {
  std::error_code ignored;
  for (const pid_t pid : family) {
    const std::string binary =
        replace_all(fs::read_symlink(fmt::format("/proc/{}/exe", pid), ignored).string(), " (deleted)", "");
    auto files = mapped_llama_libraries(pid);
    if (files.empty() && !contains(base_name(binary), "llama-server")) continue;
    files.insert(files.begin(), binary);
    return files;
  }
  if (only_runs_other_code(program)) return {};
  return {program.string()};
}

}  // namespace

std::string sha256(std::string_view bytes) {
  Sha256 sha;
  sha.add(bytes);
  return sha.hex();
}

std::string FileHashes::of(const fs::path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return "";
  std::string& hash = m_known[fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec)];
  if (!hash.empty()) return hash;
  Sha256 sha;
  std::array<char, 65536> buffer;
  ssize_t count = 0;
  while ((count = read(file.get(), buffer.data(), buffer.size())) > 0)
    sha.add({buffer.data(), static_cast<std::size_t>(count)});
  if (count == 0) hash = sha.hex();
  return hash;
}

Build identify_build(const fs::path& program, const std::vector<pid_t>& family, FileHashes& hashes) {
  Build build;
  Strings sums;
  for (const auto& path : code_files(program, family)) {
    build.files.push_back({path, hashes.of(path)});
    sums.push_back(build.files.back().sha256);
  }
  if (sums.empty() || has(sums, "")) return build;
  // Content alone counts, so that a copy in another folder is known as the same code.
  std::ranges::sort(sums);
  build.id = sha256(join(sums, "\n"));
  return build;
}

}  // namespace bracket
