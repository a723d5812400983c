#include "data/store/run_folder.hpp"

#include <bit>
#include <fstream>

#include "base/error.hpp"
#include "base/masking.hpp"
#include "data/store/migration.hpp"
#include "data/store/results.hpp"
#include "llama/command_line/secrets.hpp"

namespace bracket {
namespace {

[[noreturn]] void refuse_folder(const fs::path& folder, const std::string& cause) {
  throw InputError("cannot use '{}' as the run folder: {}; name another with --out", folder.string(), cause);
}

fs::path make_named_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && !fs::is_empty(folder, error) && !error)
    refuse_folder(folder, "it is not empty, and nothing is ever overwritten");
  if (error) refuse_folder(folder, error.message());
  return folder;
}

// Dated names sort by age.
std::string example_run(const fs::path& parent) {
  const auto folders = run_folders(parent);
  return folders.empty() ? "one inside results/" : folders.back().string();
}

// A reader keeps a last record that lacks only its line end, and passes over any other.
bool fix_last_line(const Codec& codec, const Fd& records, const fs::path& file) {
  std::ifstream lines(file, std::ios::binary);
  std::size_t whole = 0;
  std::string line;
  while (std::getline(lines, line) && !lines.eof()) whole += line.size() + 1;
  try {
    codec.decode_record(line);
  } catch (const std::exception&) {
    return truncate_file(records, whole);
  }
  return write_all(records.get(), "\n");
}

// After a power cut, a finished launch is still on the disk.
void flush_run(const Fd& records, const fs::path& folder) {
  flush_to_disk(records);
  flush_to_disk(open_file(folder / k_manifest, Open::read));
}

}  // namespace

RunFolder::RunFolder(const Codec& codec, Run run)
    : m_codec(codec), m_run(std::move(run)), m_records(open_file(path() / k_records, Open::append)) {
  if (m_records && !try_lock(m_records, Lock::exclusive))
    throw RunError("'{}' is still going; wait for it to end", m_run.folder);
  if (!m_records || !fix_last_line(codec, m_records, path() / k_records))
    throw RunError("cannot write '{}': {}", (path() / k_records).string(), last_error());
  fs::create_directory(path() / "logs");
  for (const fs::path& it : {path(), path() / "logs"}) make_private(it);
}

RunFolder::RunFolder(const Codec& codec, const std::string& path, Manifest manifest,
                     const std::string& results)
    : m_codec(codec) {
  const fs::path folder =
      path.empty() ? make_dated_folder(results, manifest.created) : make_named_folder(expand_home(path));
  m_records = open_file(folder / k_records, Open::append_new);
  if (!m_records) refuse_folder(folder, last_error());
  wait_for_lock(m_records, Lock::exclusive);
  fs::create_directory(folder / "logs");
  for (const fs::path& it : {folder, folder / "logs"}) make_private(it);
  m_run.folder = fs::canonical(folder).string();
  m_run.manifest = std::move(manifest);
  write_manifest();
}

void RunFolder::append(std::any record) {
  if (!m_records) throw RunError("the records can no longer be written");
  if (!write_all(m_records.get(), m_codec.encode_record(record) + "\n")) {
    const std::string cause = last_error();
    m_records.close();  // a later line must not be glued to half of this one
    throw RunError(
        "cannot write '{}': {}; the records before this one are whole, so make room and resume the run",
        (path() / k_records).string(), cause);
  }
  if (record.type() == typeid(RunEnd) && !std::has_single_bit(m_run.manifest.servers.size()))
    write_manifest();
  if (record.type() == typeid(LaunchEnd) || record.type() == typeid(RunEnd)) flush_run(m_records, path());
  m_codec.add(m_run, std::move(record));
}

void RunFolder::set_stamps(std::vector<FileStamp> files) {
  m_run.manifest.start_state.files = std::move(files);
  write_manifest();
}

void RunFolder::add_server_info(ServerInfo info) {
  if (has_served(m_run, info.side, info.model)) return;
  append(std::move(info));
  // The manifest is as long as the roster, so it catches up only now and then, and at the end.
  if (std::has_single_bit(m_run.manifest.servers.size())) write_manifest();
}

fs::path RunFolder::add_file(const std::string& name, std::string_view bytes) {
  fs::path file = path() / name;
  if (fs::create_directories(file.parent_path())) make_private(file.parent_path());
  write_file(file, bytes);
  return file;
}

void RunFolder::add_text(const std::string& name, std::string_view text) {
  add_file(name, masked(text));
}

std::string RunFolder::next_log(std::string_view side, Purpose purpose) const {
  const std::string name = replace_all(masked(side), k_mask, "");
  // A server that was still loading when the run was killed has left a log, and no record.
  return fmt::format("logs/{:03}-{}-{}{}.log", next_launch(), name_of(purpose),
                     name.substr(0, utf8_floor(name, 120)),
                     m_run.resumptions.empty() ? "" : fmt::format(".{}", m_run.resumptions.size()));
}

void RunFolder::write_manifest() const {
  write_file(path() / k_manifest, m_codec.encode_manifest(m_run.manifest));
}

bool is_running(const fs::path& folder) {
  return !try_lock(open_file(folder / k_records, Open::read), Lock::shared);
}

bool is_run_file(const fs::path& path) {
  return is_file(path) && is_one_of(base_name(path), {k_manifest, k_records});
}

Run load_run(const Codec& codec, const fs::path& folder) {
  if (is_run_file(folder)) return load_run(codec, fs::absolute(folder).parent_path());
  const auto manifest = read_file(folder / k_manifest, k_largest_manifest);
  std::ifstream records(folder / k_records, std::ios::binary);
  if (!manifest || !records)
    throw InputError(
        "'{}' is not a run folder: {} cannot be read; give the folder that a run printed, such as {}",
        folder.string(), manifest ? k_records : k_manifest, example_run(folder));
  Run run;
  run.folder = fs::canonical(folder).string();
  std::string place = k_manifest;
  try {
    run.manifest = codec.decode_manifest(*manifest);
    int number = 0;
    for (std::string line; std::getline(records, line);) {
      place = fmt::format("{} line {}", k_records, ++number);
      if (trim(line).empty()) continue;
      if (!codec.add(run, codec.decode_record(line)))
        throw std::invalid_argument("it speaks of a launch that is not recorded");
    }
  } catch (const std::exception& error) {
    // Only a line with no line end reaches the end of the file.
    if (!records.eof())
      throw InputError("'{}': {} cannot be read: {}; restore the file, or use the version that wrote it",
                       folder.string(), place, error.what());
  }
  migrate_run(run);
  return run;
}

}  // namespace bracket
