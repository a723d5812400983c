#pragma once

#include <sys/types.h>

#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace bracket {

// The files as a sandboxed process sees them: the real ones, until it changes one. From then on that path
// stands for a copy in the scratch folder. So `mkdir logs` and `> server.log` work, and leave no trace.
class FileView {
 public:
  explicit FileView(const fs::path& scratch);

  struct Place {
    std::string path;  // absolute, with no link on the way
    int error = 0;
    bool is_plain = true;  // the kernel would find the same by itself
  };
  // Where `path` leads for `task`, from `folder`.
  Place find(pid_t task, const std::string& folder, const std::string& path, bool follows_last_link) const;

  bool is_copy(const std::string& path) const;
  // The file that stands for `path` now.
  std::string location(const std::string& path) const;
  // The same, for a folder that is to be listed: it has the names of its real files and of its copies.
  std::string listing(const std::string& path) const;

  // From now on `path` is a copy. Gives 0, or the errno with which the real change would have failed.
  int make_copy(const std::string& path, bool keeps_content);
  // A file that only the sandbox has.
  void add(const std::string& path, const std::string& content);

  // A process that seems to have ended. From then on no port seems to be taken either.
  void hide(pid_t pid) { m_hidden.insert(fmt::format("/proc/{}", pid)); }
  bool hides_any() const { return !m_hidden.empty(); }
  bool is_hidden(pid_t pid) const { return m_hidden.contains(fmt::format("/proc/{}", pid)); }

  // A process learns where the copies lie from getcwd and the like. This takes that out of a text again.
  std::string as_seen(std::string_view text) const { return replace_all(text, m_copies, ""); }

 private:
  std::string m_copies;
  std::set<std::string> m_copied;
  std::set<std::string> m_hidden;
};

}  // namespace bracket
