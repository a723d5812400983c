#pragma once

#include <cstdint>

namespace bracket {

// How many files this process may have open, at most.
long most_open_files();

// Raises the soft limit to that for a while. Programs that are started later must not inherit it.
class RaisedFileLimit {
 public:
  RaisedFileLimit();
  RaisedFileLimit(const RaisedFileLimit&) = delete;
  RaisedFileLimit& operator=(const RaisedFileLimit&) = delete;
  ~RaisedFileLimit();

 private:
  std::uint64_t m_before = 0;
};

}  // namespace bracket
