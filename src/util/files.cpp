#include "util/files.hpp"

#include <fcntl.h>

#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstdlib>

#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

// iconv would load its converters from the system, which a static binary cannot count on.
std::optional<std::string> to_utf8(const std::u16string& units) {
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    return std::nullopt;
  }
}

std::optional<std::string> from_utf16(std::string_view bytes) {
  const std::size_t high = bytes.starts_with('\xFE') ? 0 : 1;
  std::u16string units;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2)
    units += static_cast<char16_t>(256 * static_cast<unsigned char>(bytes[i + high]) +
                                   static_cast<unsigned char>(bytes[i + 1 - high]));
  return bytes.size() % 2 == 0 ? to_utf8(units) : std::nullopt;
}

std::optional<std::string> from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view k_from_0x80(u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ", 32);
  std::u16string units;
  for (const unsigned char byte : bytes)
    units += byte >= 0x80 && byte < 0xA0 ? k_from_0x80[byte - 0x80U] : char16_t{byte};
  return to_utf8(units);
}

// UTF-8 with a stray byte, or cut inside its last character, is still UTF-8: reading it as Windows-1252
// would garble every other accent in it.
std::optional<std::string> repair_utf8(std::string_view bytes) {
  std::string text;
  std::size_t multibyte = 0;
  std::size_t stray = 0;
  while (!bytes.empty()) {
    const std::size_t length = utf8_length(bytes);
    multibyte += length > 1 ? 1 : 0;
    stray += length == 0 ? 1 : 0;
    text += length == 0 ? "\uFFFD" : bytes.substr(0, length);
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  if (stray > multibyte) return std::nullopt;
  return text;
}

std::optional<std::string> decode(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return from_utf16(bytes);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (is_utf8(bytes)) return bytes;
  if (auto repaired = repair_utf8(bytes)) return repaired;
  return from_windows_1252(bytes);
}

}  // namespace

std::optional<std::string> read_file(const fs::path& path, std::size_t limit, std::size_t offset) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || (offset > 0 && lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0))
    return std::nullopt;
  std::string content;
  std::array<char, 65536> buffer;
  while (content.size() < limit) {
    const ssize_t count = read(file.get(), buffer.data(), std::min(buffer.size(), limit - content.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) content.append(buffer.data(), static_cast<std::size_t>(count));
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
  auto text = decode(std::move(*bytes));
  if (!text || text->find('\0') != std::string::npos)
    throw InputError("{} '{}' is not text; save it as plain UTF-8", what, path.string());
  if (contains(*text, "\r")) return replace_all(replace_all(*text, "\r\n", "\n"), "\r", "\n");
  return std::move(*text);
}

bool write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(fd, content.data(), content.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void write_file(const fs::path& path, std::string_view content, Readers readers) {
  const std::string partial = fmt::format("{}.{}.part", path.string(), getpid());
  const Fd file(open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                     readers == Readers::owner ? 0600 : 0666));
  if (file && write_all(file.get(), content) && rename(partial.c_str(), path.c_str()) == 0) return;
  const std::string cause = last_error();
  unlink(partial.c_str());
  throw RunError("cannot write '{}': {}", path.string(), cause);
}

void make_private(const fs::path& folder) {
  std::error_code ignored;  // some file systems have no modes
  fs::permissions(folder, fs::perms::owner_all, ignored);
}

std::string last_error() {
  return std::generic_category().message(errno);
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
  return is_file(path) && access(path.c_str(), X_OK) == 0;
}

TempFolder::TempFolder() {
  std::string name = (fs::temp_directory_path() / "llama-bracket-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr)
    throw RunError("cannot create '{}': {}; set TMPDIR to a writable folder", name, last_error());
  m_path = name;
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
