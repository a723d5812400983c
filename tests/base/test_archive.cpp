#include <archive.h>
#include <archive_entry.h>

#include "base/archive.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Packed {
  std::string name;
  unsigned type = AE_IFREG;
  std::string content;  // or a link's target
  bool is_hard_link = false;
};

struct Unpacking {
  // The error, if there is one.
  std::string unpack_all(const std::vector<Packed>& entries, bool is_zip = false) const {
    archive* out = archive_write_new();
    is_zip ? archive_write_set_format_zip(out) : archive_write_set_format_pax(out);
    if (!is_zip) archive_write_add_filter_gzip(out);
    archive_write_open_filename(out, file.string().c_str());
    for (const Packed& it : entries) {
      archive_entry* entry = archive_entry_new();
      const bool has_data = it.type == AE_IFREG && !it.is_hard_link;
      archive_entry_set_pathname(entry, it.name.c_str());
      archive_entry_set_mode(entry, it.type | 04755U);
      archive_entry_set_size(entry, has_data ? std::ssize(it.content) : 0);
      if (it.type == AE_IFLNK) archive_entry_set_symlink(entry, it.content.c_str());
      if (it.is_hard_link) archive_entry_set_hardlink(entry, it.content.c_str());
      archive_write_header(out, entry);
      if (has_data) archive_write_data(out, it.content.data(), it.content.size());
      archive_entry_free(entry);
    }
    archive_write_free(out);
    return unpack_file();
  }

  std::string unpack_file() const {
    fs::remove_all(inside);
    try {
      unpack(file, inside, 1U << 20U);
      return "";
    } catch (const ArchiveError& error) {
      return error.what();
    }
  }

  TempFolder folder;
  fs::path file = folder.path() / "archive";
  fs::path inside = folder.path() / "inside";
};

}  // namespace

TEST_CASE_FIXTURE(Unpacking, "an archive keeps its links, and loses setuid") {
  CHECK(unpack_all({{"./", AE_IFDIR},
                    {"./a/b", AE_IFREG, "text"},
                    {"a/c", AE_IFLNK, "b"},
                    {"d", AE_IFREG, "./a/b", true},
                    {"e", AE_IFLNK, "gone"}}) == "");
  for (const char* name : {"a/b", "a/c", "d"}) CHECK(read_file(inside / name, 10) == "text");
  CHECK((fs::status(inside / "a/b").permissions() & fs::perms::set_uid) == fs::perms::none);
}

TEST_CASE_FIXTURE(Unpacking, "no entry lands outside the folder") {
  const fs::path outside = folder.path() / "outside";
  write_file(outside, "mine");
  const std::vector<std::vector<Packed>> archives = {{{"../outside", AE_IFREG, "x"}},
                                                     {{"a/../../outside", AE_IFREG, "x"}},
                                                     {{"../inside-not", AE_IFREG, "x"}},
                                                     {{outside, AE_IFREG, "x"}},
                                                     {{"up", AE_IFLNK, ".."}, {"up/outside", AE_IFREG, "x"}},
                                                     {{"a", AE_IFLNK, "."}, {"up", AE_IFLNK, "a/.."}},
                                                     {{"link", AE_IFLNK, outside}}};
  for (const auto& it : archives) {
    for (const bool is_zip : {false, true}) CHECK_MESSAGE(unpack_all(it, is_zip) != "", it[0].name);
  }
  CHECK(unpack_all({{"same", AE_IFREG, "../outside", true}}) != "");
  CHECK(unpack_all({{"up", AE_IFLNK, ".."}, {"same", AE_IFREG, "up/outside", true}}) != "");
  CHECK_HAS(unpack_all({{"pipe", AE_IFIFO}}), "a device or a pipe");
  CHECK(unpack_all({{"link", AE_IFLNK, outside}, {"link", AE_IFREG, "x"}}) == "");
  CHECK(read_file(outside, 10) == "mine");
  CHECK(fs::hard_link_count(outside) == 1);
  CHECK(list_folder(folder.path()).size() == 3);
}

TEST_CASE_FIXTURE(Unpacking, "an archive that is too large, cut short or none at all is refused") {
  const std::string most(600'000, '0');
  for (const bool is_zip : {false, true})
    CHECK_HAS(unpack_all({{"a", AE_IFREG, most}, {"b", AE_IFREG, most}}, is_zip), "over 1 MiB");
  CHECK(unpack_all({{"a", AE_IFREG, most}}) == "");
  fs::resize_file(file, 300);
  CHECK(unpack_file() != "");
  write_file(file, "<html>");
  CHECK(unpack_file() != "");
}
