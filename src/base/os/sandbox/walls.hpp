#pragma once

#include <linux/filter.h>

#include "base/files.hpp"
#include "base/os/fd.hpp"

namespace bracket {

// A device that a sandboxed program may really open: /dev/null and its like, and the GPUs, for nvidia-smi.
bool is_harmless_device(const std::string& path);
bool is_gpu_device(const std::string& path);

// What the kernel enforces on a sandboxed process, and on all that it starts:
// - seccomp lets through only the calls that cannot reach outside it. Any other call stops it, for the tracer
//   to decide, and fails if there is no tracer.
// - It has no privilege but to read as its user may, and can gain none.
// - Where the kernel has Landlock, that too forbids writing outside the scratch folder.
class Walls {
 public:
  explicit Walls(const fs::path& scratch);

  // Call after fork(). It neither allocates nor throws; false leaves errno set.
  bool enter() const;

 private:
  std::vector<sock_filter> m_filter;
  Fd m_landlock;
};

}  // namespace bracket
