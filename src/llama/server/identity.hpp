#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/os/self.hpp"
#include "base/text.hpp"

namespace bracket {

struct BuildFile {
  std::string path;
  std::string sha256;
};

struct Build {
  std::string id;  // empty when the code cannot be seen, as behind a URL
  std::vector<BuildFile> files;
  std::string version;  // as the server states it, which identifies nothing
  std::string cpu_features;
  int number = 0;  // of its package, where that is known
};

// Upstream's number for it; 0 when that is not known.
int number_of(const Build& build);

// Those for GPUs: "cuda vulkan", or "none". Empty for a build that is linked into one file, where it cannot
// be told.
std::string backends_of(const Build& build);

std::string sha256(std::string_view bytes);

// Remembers hashes while a file stays as it was: a CUDA backend is a gigabyte, and every launch is checked.
class FileHashes {
 public:
  // With a `store`, the hashes of large files last from one run to the next.
  explicit FileHashes(fs::path store = {});

  // SHA-256 in hex; empty when the file cannot be read.
  std::string of(const fs::path& path);

 private:
  void keep(const std::string& line);

  fs::path m_store;
  Strings m_stored;
  std::map<std::string, std::string> m_known;
};

// From the hashes of a build's files; empty when one is missing.
std::string build_id_of(Strings sums);

// The code that is really running: the server's binary and the llama libraries in its address space, with
// backends that it opened itself. The id is empty when `program` only runs something that cannot be seen.
Build identify_build(const fs::path& program, const std::vector<Pid>& family, FileHashes& hashes);

}  // namespace bracket
