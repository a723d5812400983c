#include "checks/fuzz/fuzz.hpp"
#include "harness/calls/judge.hpp"
#include "harness/case_patterns.hpp"
#include "harness/comparison.hpp"
#include "stats/statistics.hpp"

namespace bracket::fuzz {
namespace {

std::string sentence_for(const Breach& breach, const std::string& law) {
  const Features& features = breach.chain.back().features;
  return fmt::format(
      "{}{}{}", breach_text(law), features.empty() ? "" : ", with " + features_text(features),
      breach.chain.size() > 1 ? ", after " + counted(std::ssize(breach.chain) - 1, "other case") : "");
}

// "certain requests (group: non-capturing, pattern)".
std::string trigger_of(const Breach& breach) {
  const Recipe& recipe = breach.chain.back();
  const Strings features = mapped(recipe.features, [](const auto& it) {
    return replace_all(it.first, "-", " ") + (it.second == "yes" ? "" : ": " + it.second);
  });
  return features.empty() ? "plain requests" : fmt::format("certain requests ({})", join(features, ", "));
}

// Short enough for a table's row.
std::string difference_text(std::string_view before, std::string_view after) {
  constexpr std::size_t k_ahead = 12;
  constexpr std::size_t k_shown = 36;
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
  const std::size_t from = utf8_floor(before, same - std::min(same, k_ahead));
  const auto excerpt = [&](std::string_view text) {
    return visible((from > 0 ? "..." : "") + shorten(text.substr(from), k_shown));
  };
  return fmt::format("{} is now {}", excerpt(before), excerpt(after));
}

std::string place_of(const Breach& breach, const Observed& seen) {
  if (meaning_of(law_named(seen.law).value()).is_about_prompt())
    return breach.chain.back().family == "api-history" ? "the prompt, which GET /slots then shows"
                                                       : "the prompt";
  // The request spells it in characters that nobody can read.
  return seen.speech.empty() ? "the reply"
                             : "the reply, where the model wrote " + to_text(shorten(seen.speech, 400));
}

// A stored run may have a name that this version no longer generates, so only its form is asked of it.
Rulings rule_breach(const Comparison& comparison, const CasePair& pair) {
  const Breach breach = parse_breach(pair.name).value();
  const Try& last = *pair.after[0];
  const auto& before = pair.before[0]->get<Observed>();
  const auto& after = last.get<Observed>();
  const Law law = law_named(after.law).value();
  const bool differs = after.holds && is_worse(&before, &after);
  if (before.holds && !after.holds && before.law == after.law && before.basis != after.basis)
    return {{.detail = "the builds differ in what this law is held against"}};
  const bool holds = after.holds && !(differs && fails_a_side(law));
  const Meaning& meaning = meaning_of(law);
  Ruling ruling{comparison.change_of(before.holds, holds), "", meaning.harm};
  if (after.holds && !differs) {
    if (ruling.change == Change::fixed) ruling.detail = "before, " + sentence_for(breach, before.law);
    return {ruling};
  }
  ruling.cause = breach_text(after.law);
  ruling.trigger = trigger_of(breach);
  ruling.detail = sentence_for(breach, after.law);
  const auto [expected, received] = contrast(differs ? before.received : after.expected, after.received);
  const bool are_texts = differs || meaning.compares_texts();
  ruling.failure = comparison.failure_in(last, are_texts ? expected : after.expected,
                                         are_texts ? received : shorten(after.received, 300));
  ruling.failure->place = place_of(breach, after);
  const bool is_told = !fails_a_side(law) && (differs || ruling.change == Change::regressed);
  if (is_told) {
    ruling.change = Change::changed;
    ruling.is_notable = true;
    ruling.caveat = ruling.detail;
  }
  if (is_told || differs)
    ruling.detail +=
        ": " + (differs ? difference_text(before.received, after.received) : ruling.failure->received);
  return {ruling};
}

const char* why_not_searched(const Comparison& comparison) {
  if (!comparison.compares()) return "it needs an old and a new side";
  return std::ranges::all_of(comparison.plan().sides, &Side::is_local)
             ? "a tiny model was not served, or the run did not get to it"
             : "it needs every side launched here";
}

// Each such fault is gone when its case is sent again, so only their number can tell.
std::optional<Ruling> rule_flukes(const std::vector<const Searched*>& searches) {
  constexpr double k_level = 0.002;
  Ruling ruling{
      .change = Change::regressed, .harm = Harm::answer, .name = "now-and-then", .is_counted = true};
  std::string law;
  for (const Searched* it : searches) {
    for (const FamilyCount& count : it->counts) ruling.on_new.tries = ruling.on_old.tries += count.cases;
    ruling.on_old.hits += it->flukes_on_old;
    ruling.on_new.hits += it->flukes_on_new;
    if (law.empty()) law = it->first_fluke;
  }
  ruling.on_new.tries = ruling.on_old.tries =
      std::max({ruling.on_new.tries, ruling.on_new.hits, ruling.on_old.hits});
  if (fisher_excess(ruling.on_new, ruling.on_old) > k_level) return std::nullopt;
  ruling.cause = "requests fail now and then";
  ruling.detail =
      fmt::format("{} of {} generated cases failed and then passed, against {} before; in the first, {}",
                  ruling.on_new.hits, ruling.on_new.tries, ruling.on_old.hits, breach_text(law));
  return ruling;
}

}  // namespace

Rulings compare_fuzz(const Comparison& comparison) {
  Rulings rulings = each_case(comparison, rule_breach);
  if (comparison.is_retry) return rulings;
  const auto searches = comparison.records<Searched>(comparison.side);
  for (const Searched* search : searches) {
    for (const auto& [family, cases] : search->counts)
      rulings.push_back(
          {.change = cases > 0 ? Change::both_pass : Change::not_testable,
           .detail = cases > 0 ? counted(cases, "generated case") : "no generated case could be judged",
           .name = family + "/*",
           .is_optional = true,
           .count = std::max(cases, 1)});
  }
  if (const auto pooled = rule_flukes(searches)) rulings.push_back(*pooled);
  for (const CaseFamily& it : k_families) {
    const Strings& named = comparison.check_plan().cases.patterns;
    if (it.share == 0 || has(mapped(rulings, &Ruling::name), search_name(it))) continue;
    if (it.medium == nullptr && named.empty())
      rulings.push_back({.detail = why_not_searched(comparison), .name = search_name(it)});
    else if (it.medium != nullptr && has(named, pattern_for(k_fuzz, search_name(it))))
      rulings.push_back({.detail = "it needs --mmproj among the server's flags", .name = search_name(it)});
  }
  return rulings;
}

}  // namespace bracket::fuzz
