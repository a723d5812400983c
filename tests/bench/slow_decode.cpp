// Preloaded into a real llama-server, it makes every batch take a ninth longer: a real loss of 10%.
#include <dlfcn.h>

#include <array>
#include <chrono>

// llama.h's llama_batch, which is only passed on.
struct Batch {
  int tokens;
  std::array<void*, 6> arrays;
};

extern "C" int llama_decode(void* context, Batch batch) {
  using Clock = std::chrono::steady_clock;
  static const auto k_real = reinterpret_cast<int (*)(void*, Batch)>(dlsym(RTLD_NEXT, "llama_decode"));
  const auto start = Clock::now();
  const int result = k_real(context, batch);
  const auto now = Clock::now();
  for (const auto end = now + (now - start) / 9; Clock::now() < end;) {
  }
  return result;
}
