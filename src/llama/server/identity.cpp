#include "llama/server/identity.hpp"

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <regex>
#include <span>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/fd.hpp"
#include "base/os/inspect.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/server/libraries.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_hash_size = 64;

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

Strings mapped_llama_libraries(Pid pid) {
  Strings libraries = filtered(mapped(mapped_files_of(pid), &MappedFile::path), is_llama_library);
  std::ranges::sort(libraries);
  return libraries;
}

Strings code_files(const fs::path& program, const std::vector<Pid>& family) {
  for (const Pid pid : family) {
    const std::string binary = program_of(pid);
    auto files = mapped_llama_libraries(pid);
    if (files.empty() && !contains(base_name(binary), "llama-server") && !is_unified_binary(binary)) continue;
    files.insert(files.begin(), binary);
    return files;
  }
  if (is_interpreter(program)) return {};
  return {program.string()};
}

// conda's builds count the commits of their recipe, so only the package knows upstream's number.
int package_number(const fs::path& program) {
  static const std::regex k_package(R"(llama\.cpp-(?:0\.0\.)?(\d{4,6})-.*\.json)");
  for (const auto& name :
       mapped(list_folder(program.parent_path().parent_path() / "conda-meta"), base_name)) {
    if (std::smatch found; std::regex_match(name, found, k_package)) return std::stoi(found[1]);
  }
  return 0;
}

}  // namespace

std::string sha256(std::string_view bytes) {
  Sha256 sha;
  sha.add(bytes);
  return sha.hex();
}

FileHashes::FileHashes(fs::path store) : m_store(std::move(store)) {
  for (const auto& line : split(read_file(m_store, 1U << 20U).value_or(""), '\n')) {
    if (line.size() <= k_hash_size || line[k_hash_size] != ' ') continue;
    m_known[line.substr(k_hash_size + 1)] = line.substr(0, k_hash_size);
    m_stored.push_back(line);
  }
}

void FileHashes::keep(const std::string& line) {
  constexpr std::size_t k_most_stored = 500;
  if (m_stored.size() >= k_most_stored) m_stored.erase(m_stored.begin());
  m_stored.push_back(line);
  std::error_code ignored;
  fs::create_directories(m_store.parent_path(), ignored);
  try {
    write_file(m_store, join(m_stored, "\n") + "\n");
  } catch (const RunError&) {
    m_store.clear();  // it only saves time
  }
}

std::string FileHashes::of(const fs::path& path) {
  const Fd file = open_file(path, Open::read);
  const auto status = file_status(file);
  if (!status) return "";
  const std::string key = fmt::format("{} {} {} {}.{}", status->device, status->inode, status->size,
                                      status->changed.tv_sec, status->changed.tv_nsec);
  std::string& hash = m_known[key];
  if (!hash.empty()) return hash;
  Sha256 sha;
  std::array<char, 65536> buffer;
  std::optional<std::size_t> count;
  while ((count = read_some(file, buffer)) > 0U) sha.add({buffer.data(), *count});
  if (!count) return "";
  hash = sha.hex();
  // A file that has only just been written may change again within the same tick of its clock.
  constexpr std::size_t k_least_stored = 1U << 15U;
  if (!m_store.empty() && status->size >= k_least_stored && status->changed.tv_sec + 2 < std::time(nullptr))
    keep(hash + " " + key);
  return hash;
}

// Content alone counts, so that a copy in another folder is known as the same code.
std::string build_id_of(Strings sums) {
  std::ranges::sort(sums);
  return sums.empty() || has(sums, "") ? "" : sha256(join(sums, "\n"));
}

Build identify_build(const fs::path& program, const std::vector<Pid>& family, FileHashes& hashes) {
  Build build;
  Strings sums;
  for (const auto& path : code_files(program, family)) {
    build.files.push_back({path, hashes.of(path)});
    sums.push_back(build.files.back().sha256);
  }
  build.id = build_id_of(sums);
  build.number = build.files.empty() ? 0 : package_number(build.files[0].path);
  return build;
}

// A build from an archive of the source, or from a shallow clone, has a small number that means nothing.
int number_of(const Build& build) {
  static const std::regex k_number(R"(b?(\d{4,6})\b)");
  std::smatch found;
  if (build.number > 0) return build.number;
  return std::regex_search(build.version, found, k_number, std::regex_constants::match_continuous)
             ? std::stoi(found[1])
             : 0;
}

std::string backends_of(const Build& build) {
  Strings backends;
  bool is_modular = false;
  for (const auto& file : build.files) {
    const std::string name = base_name(file.path);
    is_modular |= name.starts_with("libggml-");
    for (const char* backend : {"cuda", "hip", "vulkan", "sycl", "opencl", "musa", "cann"}) {
      if (name.starts_with(std::string("libggml-") + backend)) add_once(backends, backend);
    }
  }
  return !is_modular ? "" : backends.empty() ? "none" : join(backends, " ");
}

}  // namespace bracket
