#include "formats/measures.hpp"

#include <fmt/core.h>

namespace bracket {
namespace {

struct Adder {
  std::vector<Measure>& measures;
  Measure place;

  void operator()(std::string name, const char* unit, std::optional<double> value) const {
    if (value)
      measures.push_back(
          {place.check, place.model, place.side, place.workload, std::move(name), unit, *value});
  }
};

void add_level(const Adder& add, const LoadResult& it) {
  add("completed", "requests", it.completed);
  add("failed", "requests", it.failed);
  add("excluded", "requests", it.excluded);
  for (const auto& [outcome, count] : it.problems) add(std::string(name_of(outcome)), "requests", count);
  add("requests_per_s", "requests/s", it.requests_per_s);
  add("tokens_per_s", "tokens/s", it.tokens_per_s);
  add("prompt_tokens_per_s", "tokens/s", it.prompt_tokens_per_s);
  add("goodput", "requests/s", it.goodput_per_s);
  add("goodput", "%", it.goodput_pct);
  for (const auto& [name, times] : {std::pair("ttft", it.ttft_ms),
                                    {"tpot", it.tpot_ms},
                                    {"stall", it.stall_ms},
                                    {"latency", it.latency_ms},
                                    {"queue", it.queue_ms},
                                    {"prefill", it.prefill_ms}}) {
    add(fmt::format("{}_p50", name), "ms", times.p50);
    add(fmt::format("{}_p90", name), "ms", times.p90);
    add(fmt::format("{}_p99", name), "ms", times.p99);
  }
}

}  // namespace

std::vector<Measure> measures_of(const Report& report) {
  std::vector<Measure> measures;
  for (const auto& it : report.load)
    add_level({measures, {"load", it.model, it.side, workload_name(it.workload)}}, it);
  for (const auto& it : report.acceptance) {
    const Adder add{measures, {"spec", it.model, it.side, workload_name(it.workload)}};
    add("drafted", "tokens", static_cast<double>(it.totals.drafted));
    add("accepted", "tokens", static_cast<double>(it.totals.accepted));
    add("acceptance", "%", it.totals.acceptance_pct());
    add("tokens_per_step", "tokens", it.totals.tokens_per_step());
  }
  for (const auto& it : report.memory) {
    const Adder add{measures, {"memory", it.model, it.side}};
    add("ready", "s", it.ready_s);
    add("peak_ram", "MiB", it.peak_ram_mib);
    add("vram", "MiB", it.vram_mib);
    add("ram_growth", "MiB", it.ram_growth_mib);
    add("vram_growth", "MiB", it.vram_growth_mib);
  }
  return measures;
}

const char* check_of(const Cell& cell) {
  return cell.workload.load ? "load" : cell.workload.is_task() ? "spec" : "speed";
}

}  // namespace bracket
