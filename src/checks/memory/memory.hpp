#pragma once

#include "harness/assessment.hpp"
#include "harness/context.hpp"

namespace bracket {

constexpr const char* k_memory = "memory";

struct MemorySettings {
  int growth_prompts = 0;
  std::optional<double> most_ram_mib;
  std::optional<double> most_vram_mib;
  std::optional<double> most_growth_mib;
  std::optional<double> most_ready_s;
  bool fills_context = false;
  bool soaks = false;
};

// How a server's memory grew over so many requests. For a leak, it is the round that grew least.
struct Growth {
  int prompts = 0;
  std::optional<double> ram_mib;
  std::optional<double> vram_mib;
};

inline std::optional<double> rise(std::optional<double> before, std::optional<double> after) {
  return before && after ? std::optional(*after - *before) : std::nullopt;
}

// Whether two peaks lie further apart than launches do by chance.
inline bool differ_notably(double before_mib, double after_mib) {
  return std::abs(after_mib - before_mib) > std::max(0.1 * before_mib, 100.0);
}

// The highest that the side's arms have reached.
Footprint peak_of(const RunView& view, const std::string& side);

// Whether the case is to be listed for this server: at the end of the run, or to try it again.
bool is_late_launch(const Known& known);
// What is left for such a launch of each side.
double spare_time_s(const RunView& view);

Cases leak_cases(const Known& known);
bool wants_soak(const RunView& view, const std::string& side);
Rulings rule_leak(const Comparison& comparison, const CasePair& pair);

constexpr const char* k_full_context_case = "full-context";
Cases full_context_cases(const Known& known);
bool wants_full_context(const RunView& view, const std::string& side);
Rulings rule_full_context(const Comparison& comparison);

}  // namespace bracket
