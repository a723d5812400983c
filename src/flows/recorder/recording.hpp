#pragma once

#include <future>
#include <mutex>

#include "base/files.hpp"
#include "base/os/fd.hpp"
#include "base/text.hpp"

namespace bracket {

// The file that `record` writes. Parsing a long request takes milliseconds, so that is done beside the relay.
// At most one request waits for it, so a kill loses no more. Any thread may call this, and a failure to write
// only ends the recording.
class Recording {
 public:
  // Makes the file, or goes on with a recording that is there. Throws InputError.
  explicit Recording(const fs::path& path);

  // Gives the id for its reply. `keys` are masked wherever they stand.
  std::size_t add_request(std::string route, std::string body, Strings keys);
  void add_reply(std::size_t id, int status, std::optional<int> tokens);

  // Waits until all is written. The two below hold after that.
  void flush();
  int requests() const { return m_requests; }
  bool has_failed() const { return m_has_failed; }

 private:
  void drop_broken_line();
  bool append_line(const std::string& line);
  void write_request(std::size_t id, const std::string& route, const std::string& body, Strings keys);

  fs::path m_path;
  Fd m_file;
  std::size_t m_size = 0;
  std::size_t m_next_id = 0;
  int m_requests = 0;
  bool m_has_failed = false;
  std::mutex m_mutex;
  std::future<void> m_writing;  // the last line, which follows all before it
};

void tell_left_out(std::string_view why);

}  // namespace bracket
