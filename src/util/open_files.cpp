#include "util/open_files.hpp"

#include <algorithm>

namespace bracket {

long most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<long>(std::min<rlim_t>(limit.rlim_max, 1U << 20U));
}

RaisedFileLimit::RaisedFileLimit() {
  getrlimit(RLIMIT_NOFILE, &m_before);
  const rlimit raised{std::max(m_before.rlim_cur, static_cast<rlim_t>(most_open_files())), m_before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
}

RaisedFileLimit::~RaisedFileLimit() {
  setrlimit(RLIMIT_NOFILE, &m_before);
}

}  // namespace bracket
