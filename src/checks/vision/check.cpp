#include <numeric>

#include "checks/vision/vision.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(Sight, prompt_tokens, status, answer, is_right, gains)
BRACKET_FIELDS(PictureWorkload, side)

namespace {

struct SightRow {
  std::string model;
  std::string side;
  std::string name;
  int prompt_tokens = 0;
  std::string answer;
  bool is_right = false;
  std::optional<double> caption_gain;
};
BRACKET_FIELDS(SightRow, model, side, (name, "case"), prompt_tokens, answer, is_right, caption_gain)

void assess_vision(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    for (const Try* it : assessment.tries(side.label, k_vision)) {
      const auto& seen = it->get<Sight>();
      if (it->problem.outcome != Outcome::pass) continue;
      assessment.report.add_row(
          SightRow{assessment.model, side.label, it->name, seen.prompt_tokens, seen.answer, seen.is_right,
                   seen.gains.empty() ? std::nullopt
                                      : std::optional(std::reduce(seen.gains.begin(), seen.gains.end()))});
    }
  }
  note_slow_encoder(assessment);
  const bool has_media =
      takes(assessment, assessment.baseline(), "images") || takes(assessment, assessment.baseline(), "audio");
  if (has_media || !assessment.check_plan().given) return;
  // `run quick` names this check for every model.
  const char* gap =
      assessment.check_plan().may_go_untested ? "" : "the server takes no images; give it --mmproj";
  for (const auto& side : assessment.judged_sides()) assessment.note_coverage(side, gap);
}

Section present_vision(const Report& report) {
  const auto& rows = report.rows<SightRow>();
  Section section{.fields = {json_field(k_vision, rows)}};
  Table table{
      .title = "What the model makes of each picture",
      .columns =
          {{"model"}, {"side"}, {"case"}, {"prompt tokens", true}, {"caption's gain", true}, {"answer"}},
      .is_detail = true};
  for (const SightRow& it : rows) {
    table.rows.push_back({{it.model},
                          {it.side},
                          {it.name},
                          {std::to_string(it.prompt_tokens)},
                          {it.caption_gain ? fmt::format("{:+.2f}", *it.caption_gain) : "-"},
                          {it.answer, it.is_right ? Tone::good : Tone::plain}});
    section.measure({it.model, it.side, it.name}, "vision_prompt", Unit::tokens, it.prompt_tokens);
  }
  if (!rows.empty()) section.tables.push_back(std::move(table));
  return section;
}

}  // namespace

Check vision_check() {
  return {
      .name = k_vision,
      .only_if = "if the server takes images",
      .subject = "pictures",
      .stored = {.values = values_of<Sight>(), .workload = workload_of<PictureWorkload, picture_workload>()},
      .cases = vision_cases,
      .compare = compare_vision,
      .timed = timed_encoder(),
      .assess = assess_vision,
      .present = present_vision};
}

}  // namespace bracket
