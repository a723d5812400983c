#include "base/error.hpp"
#include "base/units.hpp"
#include "checks/quality/quality.hpp"
#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(QualitySettings, tokens, most_rise_pct)
BRACKET_FIELDS(TokenText, name, tokens, pieces)
BRACKET_FIELDS(QualityTexts, launch, texts, long_prefix, long_stretch, repeats)
BRACKET_FIELDS(DeepText, launch, tokens, places, copy_places)
BRACKET_FIELDS(Passage, workload, prefix_start, places, number)
BRACKET_FIELDS(Prediction, logprob, top_tokens, top_logprobs, top_piece)
BRACKET_FIELDS(PassageScores, passage, is_control, predictions)
BRACKET_FIELDS(OtherTokens, launch, place)

namespace {

constexpr Option k_quality_tokens{"quality-tokens", "N",
                                  "Tokens that quality scores a side (384, then until decided)"};
constexpr Option k_most_rise{"max-perplexity-rise", "PERCENT",
                             "Fail a side whose perplexity rises by more than this (5)"};

void configure_quality(Settings& settings, CheckPlan& plan) {
  constexpr int k_most_tokens = 1 << 18;
  auto& own = plan.settings.edit<QualitySettings>() = {settings[k_quality_tokens].tokens(16)};
  if (own.tokens > k_most_tokens)
    throw InputError("{} '{}' is over the limit; give {} or fewer", settings[k_quality_tokens].source,
                     settings[k_quality_tokens].text(), format_tokens(k_most_tokens));
  const OptionValue& rise = settings[k_most_rise];
  if (!rise) return;
  own.most_rise_pct = rise.percent().value_or(-1);
  if (own.most_rise_pct < 0)
    throw InputError("{} '{}' will not do; give a percentage of 0 or more, like 5 or 0.5", rise.source,
                     rise.text());
}

int quality_context(const Run& run, const std::string& model) {
  const auto* texts = first_record<QualityTexts>(run, run.plan().baseline().label, model);
  return texts == nullptr
             ? 0
             : std::max(texts->long_prefix + texts->long_stretch, k_short_prefix + k_passage_tokens) + 4;
}

}  // namespace

// Whether a side finds natural text less likely than the baseline does.
Check quality_check() {
  return {.name = k_quality,
          .runs = ByDefault::with_several_sides,
          .question = Question::quality,
          .options = {k_quality_tokens, k_most_rise},
          .configure = configure_quality,
          .stored = {values_of<PassageScores>(),
                     settings_named<QualitySettings>(k_quality),
                     {record_named<QualityTexts>("quality_texts"), record_named<OtherTokens>("other_tokens"),
                      record_named<DeepText>("deep_text")}},
          .cases = quality_cases,
          .compare = rule_quality,
          .wants_follow_up = wants_more_quality,
          .context_needed = quality_context,
          .assess = assess_quality,
          .present = present_quality};
}

}  // namespace bracket
