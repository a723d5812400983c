#include "data/store/summary_file.hpp"

#include "base/json_fields.hpp"
#include "data/store/run_folder.hpp"

namespace bracket {

BRACKET_FIELDS(Setup, model, side, role, build, flags, model_file, model_path, is_seen)
BRACKET_FIELDS(Figure, setup, workload, metric, unit, value, delta_pct, verdict)
BRACKET_FIELDS(Complaint, model, key, text, is_proven, harm, loss, doubt)
BRACKET_FIELDS(RunSummary, created, verdict, reason, margin_pct, hardware, system, setups, figures, plans,
               problems, names, accepted, is_partial)

namespace {

constexpr const char* k_summary = "summary.json";
constexpr std::size_t k_most_hashed = 1U << 20U;

// A library with another std::hash only makes the cache miss.
std::string source_of(const fs::path& folder) {
  constexpr int k_layout = 2;  // of a summary
  std::string source = fmt::format("{}/{}", BRACKET_VERSION, k_layout);
  for (const char* name : {k_manifest, k_records}) {
    std::error_code ignored;
    source += fmt::format(" {}:{:x}", fs::file_size(folder / name, ignored),
                          std::hash<std::string>()(read_file(folder / name, k_most_hashed).value_or("")));
  }
  return source;
}

}  // namespace

void write_summary(const fs::path& folder, const RunSummary& summary) {
  Json json = encode(summary);
  json["source"] = source_of(folder);
  write_file(folder / k_summary, to_text(json) + "\n");
}

void renew_summary(const fs::path& folder, const RunSummary& summary) {
  try {
    if (is_file(folder / k_summary)) write_summary(folder, summary);
  } catch (const RunError&) {
    return;  // the folder may be another user's
  }
}

std::optional<RunSummary> read_summary(const fs::path& folder) {
  const auto json = parse_json(read_file(folder / k_summary, k_largest_manifest).value_or(""));
  if (!json || string_at(*json, "source") != source_of(folder)) return std::nullopt;
  try {
    RunSummary summary;
    decode(*json, summary);
    const bool is_sound = std::ranges::all_of(
        summary.figures, [&](const Figure& it) { return it.setup < summary.setups.size() && it.value > 0; });
    return is_sound ? std::optional(std::move(summary)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace bracket
