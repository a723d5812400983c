#include "base/os/open_files.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace bracket {

long most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<long>(std::min<rlim_t>(limit.rlim_max, 1U << 20U));
}

RaisedFileLimit::RaisedFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  m_before = std::exchange(limit.rlim_cur, std::max(limit.rlim_cur, static_cast<rlim_t>(most_open_files())));
  setrlimit(RLIMIT_NOFILE, &limit);
}

RaisedFileLimit::~RaisedFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = m_before;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace bracket
