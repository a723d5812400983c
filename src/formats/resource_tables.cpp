#include "formats/resource_tables.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace bracket {
namespace {

Table cache_table(const Report& report) {
  Table table{.title = "The cache check, turn by turn",
              .columns = {{"model"}, {"side"}, {"tokens read again"}, {"ms to the first token"}},
              .is_detail = true};
  for (const auto& result : report.cache) {
    std::vector<std::string> tokens;
    std::vector<std::string> times;
    for (const auto& turn : result.turns) {
      tokens.push_back(fmt::format("{}/{}", turn.reread_tokens, turn.known_tokens));
      times.push_back(fmt::format("{:.0f}", turn.first_token_ms));
    }
    table.rows.push_back({{result.model}, {result.side}, {join(tokens, " ")}, {join(times, " ")}});
  }
  return table;
}

// One line a model, with the sides' figures in turn.
std::string memory_line(const Report& report, const std::string& model) {
  std::vector<std::string> parts;
  std::vector<std::string> sides;
  int prompts = 0;
  for (const auto& it : report.memory) {
    if (it.model == model) sides.push_back(it.side);
    if (it.model == model) prompts = std::max(prompts, it.growth_prompts);
  }
  const auto add = [&](const std::string& name, std::optional<double> MemoryResult::*field, int digits,
                       const char* unit) {
    std::vector<std::string> figures;
    for (const auto& it : report.memory) {
      if (const auto value = it.*field; it.model == model)
        figures.push_back(value ? fmt::format("{:.{}f}", *value, digits) : "-");
    }
    if (std::ranges::count(figures, "-") < std::ssize(figures))
      parts.push_back(fmt::format("{} {} {}", name, join(figures, " / "), unit));
  };
  add("ready in", &MemoryResult::ready_s, 1, "s");
  add("peak RAM", &MemoryResult::peak_ram_mib, 0, "MiB");
  add("VRAM", &MemoryResult::vram_mib, 0, "MiB");
  add(fmt::format("over {} prompts RAM grew", prompts), &MemoryResult::ram_growth_mib, 0, "MiB");
  add("VRAM grew", &MemoryResult::vram_growth_mib, 0, "MiB");
  return fmt::format("{}: memory of {}: {}", model, join(sides, " / "), join(parts, ", "));
}

}  // namespace

void add_resources(Page& page, const Report& report) {
  if (!report.cache.empty()) page.tables.push_back(cache_table(report));
  std::vector<std::string> models;
  for (const auto& it : report.memory) add_once(models, it.model);
  for (const auto& model : models) page.tables.push_back({memory_line(report, model)});
}

}  // namespace bracket
