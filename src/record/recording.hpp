#pragma once

#include <mutex>

#include "util/fd.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace bracket {

// The file that `record` writes. A request is in it as soon as it has been passed on, so a kill loses at most
// the line under way. Any thread may call it, and a failure to write only ends the recording.
class Recording {
 public:
  // Makes the file, or goes on with a recording that is there. Throws InputError.
  explicit Recording(const fs::path& path);

  // Gives the id for its reply, or nothing when it was not stored. `keys` are masked wherever they stand.
  std::optional<std::size_t> add_request(const std::string& route, std::string_view body, Strings keys);
  void add_reply(std::size_t id, int status, std::optional<int> tokens);
  void leave_out(std::string_view why);

  int requests() const { return m_requests; }
  bool has_failed() const { return m_has_failed; }

 private:
  void drop_broken_line();
  bool append_line(const std::string& line);

  fs::path m_path;
  Fd m_file;
  std::mutex m_mutex;
  std::size_t m_size = 0;
  int m_requests = 0;
  bool m_has_failed = false;
};

}  // namespace bracket
