#include "base/files.hpp"

#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/os/self.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

// UTF-8, unless a byte-order mark declares UTF-16, as Windows PowerShell writes it. iconv would load its
// converters from the system, which a static binary cannot count on. Throws conversion_error.
std::string decode(std::string_view bytes) {
  namespace conv = boost::locale::conv;
  if (!bytes.starts_with("\xFF\xFE"))
    return conv::utf_to_utf<char>(bytes.data(), bytes.data() + bytes.size(), conv::stop);
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  return conv::utf_to_utf<char>(units, conv::stop);
}

}  // namespace

std::optional<std::string> read_file(const fs::path& path, std::size_t limit, std::size_t offset) {
  const Fd file = open_file(path, Open::read);
  if (!file || (offset > 0 && !seek(file, offset))) return std::nullopt;
  std::string content;
  std::array<char, 65536> buffer;
  while (content.size() < limit) {
    const auto count = read_some(file, {buffer.data(), std::min(buffer.size(), limit - content.size())});
    if (!count) return std::nullopt;
    if (count == 0) break;
    content.append(buffer.data(), *count);
  }
  return content;
}

std::string read_text_file(const fs::path& path, std::string_view what, std::size_t limit) {
  auto bytes = read_file(path, limit + 1);
  if (!bytes)
    throw InputError("{} '{}' cannot be read: {}; give the path of a text file", what, path.string(),
                     last_error());
  if (bytes->size() > limit)
    throw InputError("{} '{}' is over the limit of {} KiB; give a smaller file", what, path.string(),
                     limit >> 10U);
  std::string text;
  try {
    text = decode(*bytes);
  } catch (const boost::locale::conv::conversion_error&) {
    throw InputError("{} '{}' is not valid UTF-8; save it as UTF-8, or convert it with iconv", what,
                     path.string());
  }
  if (text.find('\0') != std::string::npos)
    throw InputError("{} '{}' is not text; save it as plain UTF-8", what, path.string());
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  return contains(text, "\r") ? replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n") : text;
}

void write_file(const fs::path& path, std::string_view content, Readers readers) {
  const fs::path partial = fmt::format("{}.{}.part", path.string(), own_pid());
  Fd file = open_file(partial, readers == Readers::owner ? Open::replace : Open::replace_public);
  std::string problem = file && write_all(file.get(), content) ? "" : last_error();
  file.close();
  std::error_code error;
  if (problem.empty()) fs::rename(partial, path, error);
  if (error) problem = error.message();
  if (problem.empty()) return;
  fs::remove(partial, error);
  throw RunError("cannot write '{}': {}", path.string(), problem);
}

void make_private(const fs::path& folder) {
  std::error_code ignored;  // some file systems have no modes
  fs::permissions(folder, fs::perms::owner_all, ignored);
}

std::string expand_home(std::string_view path) {
  const char* home = std::getenv("HOME");
  if (home == nullptr || (path != "~" && !path.starts_with("~/"))) return std::string(path);
  return home + std::string(path.substr(1));
}

fs::path cache_folder() {
  const char* given = std::getenv("XDG_CACHE_HOME");
  return fs::path(absolute_path(given != nullptr && given[0] == '/' ? given : "~/.cache")) / "llama-bracket";
}

std::string absolute_path(std::string_view typed) {
  return (fs::current_path() / expand_home(typed)).string();
}

std::optional<fs::path> find_on_path(std::string_view name, std::string_view search_path) {
  for (const auto& folder : split(search_path, ':')) {
    const fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    if (is_program(candidate)) return fs::absolute(candidate);
  }
  return std::nullopt;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_program(const fs::path& path) {
  return is_file(path) && may_run(path);
}

TempFolder::TempFolder() {
  const fs::path prefix = fs::temp_directory_path() / "llama-bracket-";
  const auto made = make_unique_folder(prefix);
  if (!made)
    throw RunError("cannot create a folder in '{}': {}; set TMPDIR to a writable folder",
                   prefix.parent_path().string(), last_error());
  m_path = *made;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  if (!m_kept) fs::remove_all(m_path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    entries.push_back(entry->path());
  std::ranges::sort(entries);
  return entries;
}

}  // namespace bracket
