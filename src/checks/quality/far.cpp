// Text that is scored far into the context: behind the long prompt that `speed` has left in the cache, and
// late in a long reply. Each is one passage, so only a gross fault shows.
#include "checks/quality/quality.hpp"
#include "checks/quality/scorer.hpp"
#include "harness/filler.hpp"

namespace bracket {
namespace {

constexpr const char* k_deep = "deep";
constexpr const char* k_deep_copy = "deep-copy";
constexpr const char* k_long_reply = "long-reply";

constexpr int k_deep_scored = 64;
constexpr int k_cue = 16;  // of the copied text, from which the model can tell which it is
constexpr int k_copied = 48;
constexpr int k_copy_from = 200;  // past the template's own words
constexpr int k_tail = k_short_prefix + k_deep_scored + k_cue + k_copied;
constexpr int k_reply_tokens = 640;
constexpr int k_reply_scored = 96;

bool is_forceable(const TokenText& text, int place) {
  return !text.pieces.at(static_cast<std::size_t>(place)).empty();
}

// With no `speed` to pay for one, a prompt of its own.
int own_depth(const RunView& view) {
  if (view.check_plan().includes("speed") || !is_asked_for(view)) return 0;
  const ServerInfo& info = *view.server(view.baseline());
  int depth = 32768;
  while (depth > 1 &&
         (depth > 2 * info.context || reading_s(info.pace, depth) > long_reading_allowance_s(view)))
    depth /= 2;
  return depth;
}

// The long prompt, natural text, and then a passage of the prompt's start once more. A model that still sees
// that start predicts the copy almost perfectly.
DeepText settle_deep_text(const CheckContext& context, Arm& arm, const TokenText& natural) {
  const Client client{arm, Phase::sizing};
  DeepText deep{
      arm.launch,
      client.tokenize(arm.long_prompt ? client.apply_template(*arm.long_prompt)
                                      : Filler(context, arm).text("deep", own_depth(context.view())),
                      false)};
  if (arm.props.context > 0)
    deep.tokens.resize(
        std::min(deep.tokens.size(), static_cast<std::size_t>(std::max(arm.props.context - k_tail - 8, 0))));
  if (std::ssize(deep.tokens) < k_least_long_prompt || std::ssize(natural.tokens) < k_tail)
    return {arm.launch};
  const auto add = [&](const TokenText& text, int unscored, int scored, std::vector<int>& places) {
    for (int i = 0; i < unscored + scored; ++i) {
      if (i >= unscored && is_forceable(text, i)) places.push_back(static_cast<int>(deep.tokens.size()));
      deep.tokens.push_back(text.tokens[static_cast<std::size_t>(i)]);
    }
  };
  add(natural, k_short_prefix, k_deep_scored, deep.places);
  const auto start = deep.tokens.begin() + k_copy_from;
  add(spelt_out(arm, {start, start + k_cue + k_copied}), k_cue, k_copied, deep.copy_places);
  return deep;
}

// The first stretch of the last text that one request can force.
Passage long_reply_passage(const QualityTexts& texts) {
  constexpr int k_lead = 32;
  const TokenText& text = texts.texts.back();
  Passage passage{k_long_reply};
  for (int place = k_lead; place < std::ssize(text.tokens) && std::ssize(passage.places) < k_reply_tokens;
       ++place)
    is_forceable(text, place) ? passage.places.push_back(place) : passage.places.clear();
  if (std::ssize(passage.places) < k_reply_tokens) return {};
  passage.prefix_start = passage.places[0] - k_lead;
  return passage;
}

Facts scored(const Scorer& scorer, Passage passage, std::vector<Prediction> predictions) {
  if (predictions.empty())
    return {not_testable("the server would read the whole prompt again for each token")};
  passage.places.erase(passage.places.begin(), passage.places.end() - std::ssize(predictions));
  return {.values = PassageScores{std::move(passage), false, std::move(predictions)},
          .sent = Sent{scorer.path(), scorer.exchange()}};
}

Facts score_deep(Attempt& attempt, const QualityTexts& texts, bool is_copy) {
  const RunView view = attempt.context.view();
  // It finds out how to score on a short text.
  const Scorer probe(attempt.arm, texts.texts.back(), side_drafts(view, attempt.arm));
  if (view.first<DeepText>(view.baseline()) == nullptr)
    attempt.context.record(settle_deep_text(attempt.context, attempt.arm, texts.texts.back()));
  const auto* deep = view.first<DeepText>(view.baseline());
  if (deep == nullptr || (is_copy ? deep->copy_places : deep->places).empty())
    return {not_testable("it needs a context of 2048 tokens, and a budget in which so many are soon read")};
  if (attempt.arm.props.context > 0 && std::ssize(deep->tokens) + 4 > attempt.arm.props.context)
    return {not_testable("this side's context is shorter")};
  const TokenText text{k_deep, deep->tokens};
  const Passage passage{is_copy ? k_deep_copy : k_deep, 0, is_copy ? deep->copy_places : deep->places};
  Scorer scorer(attempt.arm, text, side_drafts(view, attempt.arm));
  return scored(scorer, passage, scorer.score_behind_cache(passage));
}

Facts score_long_reply(Attempt& attempt, const QualityTexts& texts) {
  const Passage passage = long_reply_passage(texts);
  Scorer scorer(attempt.arm, texts.texts.back(), side_drafts(attempt.context.view(), attempt.arm));
  if (!scorer.forces_whole_replies()) return {not_testable("this side goes a token at a time")};
  auto predictions = scorer.score_briefly(passage);
  predictions.erase(predictions.begin(), predictions.end() - k_reply_scored);
  return scored(scorer, passage, std::move(predictions));
}

// Empty when nothing stands in the way.
std::string obstacle_to_long_reply(const RunView& view, const QualityTexts& texts) {
  constexpr double k_most_s = 15;
  const ServerInfo& info = *view.server(view.baseline());
  if (long_reply_passage(texts).places.empty()) return "the text is too short";
  if (info.context > 0 && info.context <= k_reply_tokens + 64) return "the context is too short";
  const bool has_time =
      info.pace.decode(k_reply_tokens, 0) < std::max(k_most_s, long_reading_allowance_s(view));
  return has_time ? "" : "it takes too long; raise --budget";
}

const std::vector<int>& tokens_for(const RunView& view, const std::string& name) {
  return name == k_long_reply ? view.first<QualityTexts>(view.baseline())->texts.back().tokens
                              : view.first<DeepText>(view.baseline())->tokens;
}

std::string where_text(const FarFigures& far) {
  return far.name == k_long_reply ? fmt::format("{} tokens into a reply", k_reply_tokens)
         : far.name == k_deep     ? fmt::format("{} tokens deep", far.depth)
                                  : fmt::format("for a passage from {} tokens back", far.depth - k_copy_from);
}

FarFigures figures_of_pair(const RunView& view, const Try& before, const Try& after) {
  const auto& scores = after.get<PassageScores>();
  const ScoringPlan scoring{{"", tokens_for(view, after.name)}};
  return {after.name, scores.passage.places.back() - scores.passage.prefix_start,
          figures_of(differences(scoring, {&before.get<PassageScores>()}, {&scores}))};
}

}  // namespace

bool is_far_case(const std::string& name) {
  return is_one_of(name, {k_deep, k_deep_copy, k_long_reply});
}

Cases far_cases(const Known& known) {
  const auto far_case = [](const char* name) { return Case{.name = name, .helpers = {k_perplexity_case}}; };
  Cases cases = mapped(std::array{k_deep, k_deep_copy, k_long_reply}, far_case);
  const QualityTexts* texts =
      known.view && known.arm != nullptr ? known.view->first<QualityTexts>(known.view->baseline()) : nullptr;
  if (texts == nullptr || known.view->plan().is_quick) return cases;
  const RunView& view = *known.view;
  // The side may have another vocabulary.
  for (const auto& side : {view.baseline(), known.arm->label()}) {
    const Tries own = view.tries(side, k_quality);
    if (scoring_problem(own) != nullptr) return cases;
  }
  const auto runs = [&](Case& test, const std::function<Facts(Attempt&)>& score, double cost_s) {
    test.cost_s = cost_s;
    test.run = [score](Attempt& it) {
      try {
        return score(it);
      } catch (const ScoringError& error) {
        return Facts{error.is_fault ? problem_of(error.what()) : not_testable(error.what())};
      } catch (const ApiError& error) {
        return Facts{not_testable(error.what())};
      }
    };
  };
  const auto* deep = view.first<DeepText>(view.baseline());
  const bool may_settle =
      known.arm->label() == view.baseline() && (known.arm->long_prompt || own_depth(view) > 0);
  if (deep != nullptr || may_settle) {
    const int unread = known.arm->long_prompt ? 0
                       : deep != nullptr      ? static_cast<int>(deep->tokens.size())
                                              : own_depth(view);
    runs(
        cases[0], [texts](Attempt& it) { return score_deep(it, *texts, false); },
        known.pace.prefill(unread + k_short_prefix) + known.pace.decode(k_deep_scored, 0));
    runs(
        cases[1], [texts](Attempt& it) { return score_deep(it, *texts, true); },
        known.pace.decode(k_copied, 0));
    cases[0].follows_long_prompt = cases[1].follows_long_prompt = true;
  }
  if (const std::string obstacle = obstacle_to_long_reply(view, *texts); !obstacle.empty())
    cases[2].run = [obstacle](Attempt& /*attempt*/) { return Facts{not_testable(obstacle)}; };
  else
    runs(
        cases[2], [texts](Attempt& it) { return score_long_reply(it, *texts); },
        known.pace.decode(k_reply_tokens, k_reply_tokens / 2.0));
  return cases;
}

std::vector<FarFigures> far_figures(const Comparison& comparison) {
  std::vector<FarFigures> all;
  for (const Try* after : comparison.after) {
    const Tries before = tries_named(comparison.before, after->name);
    const auto has_scores = [](const Try* it) { return it->problem.outcome == Outcome::pass; };
    if (is_far_case(after->name) && !before.empty() && has_scores(before[0]) && has_scores(after))
      all.push_back(figures_of_pair(comparison, *before[0], *after));
  }
  return all;
}

Rulings rule_far(const Comparison& comparison, const CasePair& pair, const QualityComparison& near) {
  // One passage moves this much by rounding.
  constexpr double k_least_loss = 0.1;
  constexpr double k_least_divergence = 0.05;
  if (pair.before[0]->has_failed() || pair.after[0]->has_failed()) return works_or_fails(comparison, pair);
  const FarFigures far = figures_of_pair(comparison, *pair.before[0], *pair.after[0]);
  const QualityFigures& figures = far.figures;
  const QualityFigures usual = near.workloads.empty() ? QualityFigures() : near.workloads[0].figures;
  const double limit =
      std::max(std::log1p(comparison.settings<QualitySettings>().most_rise_pct / 100), k_least_loss);
  const std::string rise = rise_text(100 * std::expm1(figures.loss));
  Ruling ruling{.change = Change::both_pass,
                .detail = fmt::format("perplexity {} {}", rise, where_text(far)),
                .harm = Harm::answer};
  // What short passages lose as well is their finding.
  if (figures.loss - figures.alarm_width > limit + std::max(usual.loss, 0.0)) {
    ruling.change = Change::regressed;
    ruling.size = figures.loss;
    ruling.cause = fmt::format("the model computes worse {}: perplexity {}", where_text(far), rise);
    ruling.headline = "it computes worse: " + ruling.detail;
    ruling.failure = failure_of(
        comparison.run, *pair.after[0],
        {Outcome::differs, "the probabilities of the forced text",
         fmt::format("a perplexity of {:.4g}, as on {}", std::exp(figures.old_loss), comparison.baseline()),
         fmt::format("{:.4g}", std::exp(figures.old_loss + figures.loss))});
  } else if (figures.divergence >
             std::max({k_least_divergence, 20 * usual.divergence, 10 * near.noise_limit()})) {
    ruling.change = Change::changed;
    ruling.is_notable = true;
    ruling.caveat = fmt::format("it computes differently {}, with perplexity {}", where_text(far), rise);
  }
  return {ruling};
}

}  // namespace bracket
