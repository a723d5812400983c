// Usage: bench-unpack ARCHIVE FOLDER. Prints its peak memory in MB.
#include "base/archive.hpp"
#include "base/os/self.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  bracket::unpack(argv[1], argv[2], 8ULL << 30U);
  fmt::print("{:.0f}\n", bracket::own_peak_memory_mb());
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
