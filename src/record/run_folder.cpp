#include "record/run_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>

#include "plan/secrets.hpp"
#include "record/codec.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

constexpr const char* k_manifest = "manifest.json";
constexpr const char* k_records = "records.jsonl";

[[noreturn]] void refuse_folder(const fs::path& folder, const std::string& cause) {
  throw InputError(
      fmt::format("cannot use '{}' as the run folder: {}; name another with --out", folder.string(), cause));
}

fs::path make_dated_folder(const std::string& created) {
  const std::string name = replace_all(replace_all(created, ":", ""), "T", "-");
  std::error_code error;
  fs::create_directories("results", error);
  for (int copy = 1; !error; ++copy) {
    fs::path folder = fs::path("results") / (copy == 1 ? name : fmt::format("{}-{}", name, copy));
    if (fs::create_directory(folder, error)) return folder;
  }
  refuse_folder("results", error.message());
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
  std::string newest;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
    if (is_file(entry->path() / k_manifest)) newest = std::max(newest, entry->path().string());
  }
  return newest.empty() ? "one inside results/" : newest;
}

}  // namespace

RunFolder::RunFolder(const std::string& path, Manifest manifest) {
  const fs::path folder =
      path.empty() ? make_dated_folder(manifest.created) : make_named_folder(expand_home(path));
  m_records =
      Fd(open((folder / k_records).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
  if (!m_records) refuse_folder(folder, last_error());
  fs::create_directory(folder / "logs");
  m_run.folder = fs::canonical(folder).string();
  m_run.manifest = std::move(manifest);
  write_manifest();
}

void RunFolder::append(Record record) {
  if (!write_all(m_records.get(), encode_record(record, m_run.plan().secrets) + "\n")) {
    const std::string cause = last_error();
    m_records.close();  // a later line must not be glued to half of this one
    throw RunError(fmt::format("cannot write '{}': {}; the records before this one are whole",
                               (path() / k_records).string(), cause));
  }
  add_record(m_run, std::move(record));
}

void RunFolder::add_service(Service service) {
  m_run.manifest.services.push_back(std::move(service));
  write_manifest();
}

fs::path RunFolder::add_file(const std::string& name, std::string_view bytes) {
  fs::path file = path() / name;
  fs::create_directories(file.parent_path());
  write_file(file, bytes);
  return file;
}

void RunFolder::add_text(const std::string& name, std::string_view text) {
  add_file(name, masked(text, m_run.plan().secrets));
}

std::string RunFolder::next_log(std::string_view side, Purpose purpose) const {
  return fmt::format("logs/{:03}-{}-{}.log", next_launch(), name_of(purpose),
                     side.substr(0, utf8_floor(side, 120)));
}

void RunFolder::write_manifest() const {
  write_file(path() / k_manifest, encode_manifest(m_run.manifest));
}

bool is_run_file(const fs::path& path) {
  return is_file(path) && is_one_of(path.filename().string(), {k_manifest, k_records});
}

Run load_run(const fs::path& folder) {
  if (is_run_file(folder)) return load_run(fs::absolute(folder).parent_path());
  const auto manifest = read_file(folder / k_manifest, 64U << 20U);
  std::ifstream records(folder / k_records, std::ios::binary);
  if (!manifest || !records) {
    throw InputError(fmt::format(
        "'{}' is not a run folder: {} cannot be read; give the folder that a run printed, such as {}",
        folder.string(), manifest ? k_records : k_manifest, example_run(folder)));
  }
  Run run;
  run.folder = fs::canonical(folder).string();
  std::string place = k_manifest;
  try {
    run.manifest = decode_manifest(*manifest);
    int number = 0;
    for (std::string line; std::getline(records, line);) {
      place = fmt::format("{} line {}", k_records, ++number);
      if (trim(line).empty()) continue;
      if (!add_record(run, decode_record(line)))
        throw std::invalid_argument("it speaks of a launch that is not recorded");
    }
  } catch (const std::exception& error) {
    // Only a line with no line end reaches the end of the file.
    if (!records.eof()) {
      throw InputError(
          fmt::format("'{}': {} cannot be read: {}; restore the file, or use the version that wrote it",
                      folder.string(), place, error.what()));
    }
  }
  return run;
}

}  // namespace bracket
