#include <fmt/core.h>

#include "check/assessment.hpp"

namespace bracket {
namespace {

// Preflight is left out of the time, since it is the one that reads the model from the disk.
MemoryResult memory_of(const Assessment& assessment, const std::string& side) {
  MemoryResult result{assessment.model, side};
  std::vector<double> ready_s;
  for (const Launch* arm : launches_of(assessment.run, assessment.model, Purpose::arm)) {
    if (arm->side != side || arm->log.empty() || !arm->end || arm->end->ending == Ending::failed_to_start)
      continue;
    ready_s.push_back(arm->ready_s - arm->started_s);
    result.peak_ram_mib = std::max(result.peak_ram_mib, arm->end->conditions.peak_ram_mib);
    result.vram_mib = std::max(result.vram_mib, arm->end->conditions.gpu_memory_mib);
  }
  if (!ready_s.empty()) result.ready_s = median(ready_s);
  for (const Growth* growth : records_of(assessment.run, assessment.run.growths, side, assessment.model)) {
    if (growth->prompts == 0) continue;
    result.growth_prompts = growth->prompts;
    result.ram_growth_mib = growth->ram_mib;
    result.vram_growth_mib = growth->vram_mib;
  }
  return result;
}

void check_limit(const Assessment& assessment, const std::string& side, const char* name,
                 std::optional<double> limit, std::optional<double> value, std::optional<double> old_value,
                 const char* unit) {
  if (!limit) return;
  CaseResult result{assessment.model,
                    side,
                    "memory",
                    name,
                    Change::inconclusive,
                    "it has a limit, but could not be read on this side"};
  result.blocks = !value;
  if (value) {
    result.change = *value > *limit ? Change::fail : Change::pass;
    result.detail = fmt::format("{:.1f} {}, against a limit of {:g} {}", *value, unit, *limit, unit);
    if (old_value && assessment.plan().compares())
      result.detail += fmt::format("; {} has {:.1f}", assessment.baseline(), *old_value);
  }
  assessment.add(std::move(result));
}

}  // namespace

void assess_memory(const Assessment& assessment) {
  if (!assessment.checks().includes(Check::memory)) return;
  const MemorySettings& limits = assessment.checks().memory;
  const MemoryResult old = memory_of(assessment, assessment.baseline());
  for (const auto& side : assessment.plan().sides) {
    const MemoryResult result = memory_of(assessment, side.label);
    if (result.ready_s) assessment.report.memory.push_back(result);
    if ((assessment.plan().compares() && side.label == assessment.baseline()) ||
        !has_served(assessment.run, side.label, assessment.model))
      continue;
    check_limit(assessment, side.label, "time-to-ready", limits.most_ready_s, result.ready_s, old.ready_s,
                "s");
    check_limit(assessment, side.label, "peak-ram", limits.most_ram_mib, result.peak_ram_mib,
                old.peak_ram_mib, "MiB");
    check_limit(assessment, side.label, "vram", limits.most_vram_mib, result.vram_mib, old.vram_mib, "MiB");
    check_limit(assessment, side.label, "growth", limits.most_growth_mib,
                std::max(result.ram_growth_mib, result.vram_growth_mib),
                std::max(old.ram_growth_mib, old.vram_growth_mib), "MiB");
  }
}

}  // namespace bracket
