#pragma once

#include <string>
#include <string_view>

#include "base/os/fd.hpp"
#include "data/store/codec.hpp"

namespace bracket {

constexpr const char* k_manifest = "manifest.json";
constexpr const char* k_records = "records.jsonl";
constexpr std::size_t k_largest_manifest = 64U << 20U;

// Writes a run to its folder as it happens, and keeps the same run in memory.
class RunFolder {
 public:
  // An empty `path` means a new folder in `results`. Throws InputError when the folder cannot be made or is
  // not empty. The other functions throw RunError.
  RunFolder(const Codec& codec, const std::string& path, Manifest manifest, const std::string& results = "");
  // Takes up a run that was loaded, behind its last whole record.
  RunFolder(const Codec& codec, Run run);

  // A record of any type that the codec knows.
  void append(std::any record);
  // A side that a resumed run has seen already keeps its first.
  void add_server_info(ServerInfo info);
  void set_stamps(std::vector<FileStamp> files);
  // `name` is relative to the folder. Text has its secrets masked.
  fs::path add_file(const std::string& name, std::string_view bytes);
  void add_text(const std::string& name, std::string_view text);

  const Codec& codec() const { return m_codec; }
  const Run& run() const { return m_run; }
  fs::path path() const { return m_run.folder; }
  // The id and the log, relative to the folder, for the next launch.
  int next_launch() const { return static_cast<int>(m_run.launches.size()); }
  std::string next_log(std::string_view side, Purpose purpose) const;

 private:
  void write_manifest() const;

  const Codec& m_codec;
  Run m_run;
  Fd m_records;
};

// Whether some process is writing this run just now.
bool is_running(const fs::path& folder);

// The manifest or the records, either of which stands for its folder.
bool is_run_file(const fs::path& path);

// A last line that was cut short, as by a kill or a full disk, is passed over. Throws InputError.
Run load_run(const Codec& codec, const fs::path& folder);

}  // namespace bracket
