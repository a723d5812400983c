#include "base/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <cerrno>
#include <memory>

#include "base/lists.hpp"
#include "base/os/interrupt.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

std::string error_of(const Archive& it) {
  const char* text = archive_error_string(it.get());
  return text == nullptr ? "it is damaged" : text;
}

class Unpacker {
 public:
  Unpacker(const fs::path& file, const fs::path& folder, std::uintmax_t limit_bytes)
      : m_folder(fs::canonical(folder)), m_limit_bytes(limit_bytes) {
    constexpr std::size_t k_block = 1U << 18U;
    archive_read_support_filter_gzip(m_reader.get());
    archive_read_support_format_tar(m_reader.get());
    archive_read_support_format_zip(m_reader.get());
    archive_write_disk_set_options(m_writer.get(), ARCHIVE_EXTRACT_SECURE_SYMLINKS);
    check_read(archive_read_open_filename(m_reader.get(), file.string().c_str(), k_block));
  }

  std::uintmax_t run() {
    constexpr int k_most_entries = 100'000;
    archive_entry* entry = nullptr;
    for (int count = 1; check_read(archive_read_next_header(m_reader.get(), &entry)); ++count) {
      if (count > k_most_entries) throw ArchiveError("it holds over {} files", k_most_entries);
      extract(entry);
    }
    check_write(archive_write_close(m_writer.get()));
    // Where a link leads depends on the other links.
    for (const auto& it : fs::recursive_directory_iterator(m_folder)) {
      std::error_code is_loop;
      if (!it.is_symlink()) continue;
      const fs::path target = it.path().parent_path() / fs::read_symlink(it);
      require_inside(fs::weakly_canonical(target, is_loop), base_name(it));
    }
    return m_bytes;
  }

 private:
  // False at the end.
  bool check_read(int status) const {
    if (interrupted()) throw RunError("it was interrupted");
    if (status < ARCHIVE_OK) throw ArchiveError(error_of(m_reader));
    return status != ARCHIVE_EOF;
  }

  void check_write(la_ssize_t status) const {
    if (status >= ARCHIVE_OK) return;
    const int number = archive_errno(m_writer.get());
    if (!has(std::array{ENOSPC, EDQUOT, EFBIG, EIO, EROFS}, number)) throw ArchiveError(error_of(m_writer));
    throw fs::filesystem_error("", m_folder, std::error_code(number, std::generic_category()));
  }

  void require_inside(const fs::path& path, const std::string& name) const {
    if (std::ranges::mismatch(m_folder, path).in1 != m_folder.end())
      throw ArchiveError("its entry '{}' leads outside its folder", shorten(name, 100));
  }

  std::string place_of(const char* name) const {
    const fs::path path = (m_folder / (name == nullptr ? "" : name)).lexically_normal();
    require_inside(path, name == nullptr ? "" : name);
    return path.string();
  }

  void require_room_for(la_int64_t bytes) const {
    if (bytes < 0 || static_cast<std::uintmax_t>(bytes) > m_limit_bytes - m_bytes)
      throw ArchiveError("it unpacks to over {} MiB", m_limit_bytes >> 20U);
  }

  void extract(archive_entry* entry) {
    const char* same_as = archive_entry_hardlink(entry);
    const auto type = archive_entry_filetype(entry);
    if (same_as == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK)
      throw ArchiveError("it holds a device or a pipe");
    if (same_as != nullptr) archive_entry_copy_hardlink(entry, place_of(same_as).c_str());
    archive_entry_copy_pathname(entry, place_of(archive_entry_pathname(entry)).c_str());
    // We must be able to delete it again.
    archive_entry_set_perm(entry, type == AE_IFDIR || (archive_entry_perm(entry) & 0100U) != 0 ? 0755 : 0644);
    const la_int64_t stated = archive_entry_size(entry);
    require_room_for(stated);
    check_write(archive_write_header(m_writer.get(), entry));
    const void* data = nullptr;
    std::size_t size = 0;
    la_int64_t end = 0;
    for (la_int64_t at = 0; check_read(archive_read_data_block(m_reader.get(), &data, &size, &at));) {
      require_room_for(end = at + static_cast<la_int64_t>(size));
      check_write(archive_write_data_block(m_writer.get(), data, size, at));
    }
    check_write(archive_write_finish_entry(m_writer.get()));
    m_bytes += static_cast<std::uintmax_t>(std::max(stated, end));
  }

  fs::path m_folder;
  std::uintmax_t m_limit_bytes;
  std::uintmax_t m_bytes = 0;
  Archive m_reader{archive_read_new(), archive_read_free};
  Archive m_writer{archive_write_disk_new(), archive_write_free};
};

}  // namespace

std::uintmax_t unpack(const fs::path& file, const fs::path& folder, std::uintmax_t limit_bytes) {
  fs::create_directories(folder);
  return Unpacker(file, folder, limit_bytes).run();
}

}  // namespace bracket
