// Any bytes are either a header or a clear refusal.
#include <sys/mman.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "llama/gguf/header.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const bracket::Fd file(memfd_create("fuzz", 0));
  bracket::write_all(file.get(), {data, size});
  try {
    const auto header = bracket::read_model_header("/proc/self/fd/" + std::to_string(file.get()));
    for (const int id : header.end_tokens) {
      if (!header.special_tokens.contains(id)) std::abort();
    }
    return 0;
  } catch (const bracket::InputError&) {
    return 0;
  }
}
