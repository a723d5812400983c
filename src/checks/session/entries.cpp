#include "checks/session/recorded.hpp"

#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_piece = 1U << 16U;

// The JSON library reads one whole document, and these files are many, or one of gigabytes.
class EntryCutter {
 public:
  // `depth` is the number of brackets around each entry.
  EntryCutter(int depth, std::size_t largest, const std::function<void(const JsonEntry&)>& take)
      : m_entry_depth(depth), m_largest(largest), m_take(take) {}

  // False at a byte that JSON cannot have there.
  bool feed(std::string_view bytes) {
    return std::ranges::all_of(bytes, [&](char byte) { return read(byte); });
  }

  int line() const { return m_line; }
  std::optional<int> unfinished() const {
    return m_depth == 0 ? std::nullopt : std::optional(m_depth > m_entry_depth ? m_first_line : m_line);
  }

 private:
  bool read(char byte) {
    m_line += byte == '\n' ? 1 : 0;
    const bool opens = !m_is_in_string && (byte == '{' || byte == '[');
    if (opens && m_depth++ == m_entry_depth) m_first_line = m_line;
    if (m_depth > m_entry_depth && m_text.size() <= m_largest) m_text += byte;
    if (m_depth == 0) return contains(" \t\r\n,", std::string_view(&byte, 1));
    if (m_is_in_string) {
      m_is_in_string = byte != '"' || m_is_escaped;
      m_is_escaped = byte == '\\' && !m_is_escaped;
      return byte != '\n';
    }
    m_is_in_string = byte == '"';
    if ((byte == '}' || byte == ']') && --m_depth == m_entry_depth) {
      m_take({m_text.size() > m_largest ? std::string_view() : m_text, m_first_line});
      m_text.clear();
    }
    return true;
  }

  int m_entry_depth;
  std::size_t m_largest;
  const std::function<void(const JsonEntry&)>& m_take;
  std::string m_text;
  int m_depth = 0;
  int m_line = 1;
  int m_first_line = 1;
  bool m_is_in_string = false;
  bool m_is_escaped = false;
};

int entry_depth(std::string_view start) {
  start = trim(start);
  if (start.starts_with('[')) return 1;
  return start.starts_with('{') && trim(start.substr(1)).starts_with("\"log\"") ? 3 : 0;
}

// A file of any size is read as UTF-8, piece by piece. Only a small one can have come through an editor.
std::unique_ptr<std::istream> open_entries(const fs::path& file) {
  constexpr std::size_t k_largest_edited = 4U << 20U;
  std::error_code error;
  if (fs::file_size(file, error) <= k_largest_edited || error)
    return std::make_unique<std::istringstream>(read_text_file(file, "--session", k_largest_edited));
  auto stream = std::make_unique<std::ifstream>(file, std::ios::binary);
  if (!*stream) throw InputError("--session '{}' cannot be read: {}", file.string(), last_error());
  if (stream->peek() == 0xEF) stream->ignore(3);  // a byte-order mark
  return stream;
}

}  // namespace

std::optional<int> for_each_entry(const fs::path& file, std::size_t largest,
                                  const std::function<void(const JsonEntry&)>& take) {
  const auto stream = open_entries(file);
  std::optional<EntryCutter> cutter;
  std::string piece(k_piece, '\0');
  while (stream->read(piece.data(), k_piece).gcount() > 0) {
    const std::string_view bytes(piece.data(), static_cast<std::size_t>(stream->gcount()));
    if (!cutter) cutter.emplace(entry_depth(bytes), largest, take);
    if (!cutter->feed(bytes))
      throw InputError(
          "--session '{}' is not JSON in UTF-8, at line {}; give a file of `llama-bracket record`, a HAR "
          "file, or llama-swap's captures",
          file.string(), cutter->line());
  }
  return cutter ? cutter->unfinished() : std::nullopt;
}

}  // namespace bracket
