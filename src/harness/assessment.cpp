#include "harness/assessment.hpp"

namespace bracket {
namespace {

std::string about_model(const Assessment& assessment, const std::string& text) {
  return assessment.plan().models.size() > 1 ? fmt::format("{}: {}", assessment.model, text) : text;
}

std::string usual_headline(const CaseResult& result) {
  const char* verb = result.change == Change::inconclusive ? "may have got worse"
                     : result.change == Change::fail       ? "fails"
                                                           : "newly fails";
  return fmt::format("{} case {} {}: {}", result.check, result.name, verb, shorten(result.summary, 200));
}

std::string arm_number(const Run& run, int launch) {
  return std::to_string(std::count_if(run.launches.begin(), run.launches.begin() + launch + 1,
                                      [](const Launch& it) { return it.purpose == Purpose::arm; }));
}

}  // namespace

void Assessment::add_finding(Severity severity, FindingCode code, const std::string& message) const {
  report.findings.push_back({severity, code, about_model(*this, message)});
}

void Assessment::add_reason(const std::string& side, Effect effect, const std::string& reason,
                            Harm harm) const {
  notes.reasons.push_back({side, effect, reason, model, harm});
}

void Assessment::add(CaseResult result) const {
  if (!is_reported(check_plan().cases, result)) return;
  accept_if_named(plan(), result);
  // What the user had accepted may have been a mere refusal.
  if (result.accepted && result.harm == Harm::server)
    add_reason(
        result.side, Effect::caveat,
        fmt::format("{} goes down in {} case {}, which is accepted", result.side, result.check, result.name),
        Harm::server);
  if (!result.caveat.empty()) add_reason(result.side, Effect::caveat, result.caveat);
  if (result.blocks)
    add_reason(result.side, result.change == Change::inconclusive ? Effect::inconclusive : Effect::regression,
               result.headline.empty() ? usual_headline(result) : result.headline, result.harm);
  report.cases.push_back(std::move(result));
}

void Assessment::add_failed_requests(CaseResult result) const {
  const bool is_proven = result.change == Change::regressed || result.change == Change::fail;
  result.summary = result.detail;
  result.accepted = names_case(plan().accepted, result.check, result.name);
  result.blocks = !result.accepted;
  result.is_counted = true;
  result.harm = Harm::answer;
  if (result.blocks)
    add_reason(result.side, is_proven ? Effect::regression : Effect::inconclusive, result.detail,
               result.harm);
  report.cases.push_back(std::move(result));
}

bool Assessment::has_failed(const std::string& side) const {
  return verdict_of(reasons_against(notes.reasons, side, baseline(), model)) > Verdict::inconclusive;
}

std::string Assessment::arm_name(int launch) const {
  return "arm " + arm_number(run, launch);
}

std::string Assessment::arm_names(const std::vector<int>& launches) const {
  constexpr std::size_t k_most_named = 6;
  Strings numbers;
  for (std::size_t i = 0; i < std::min(launches.size(), k_most_named); ++i)
    numbers.push_back(arm_number(run, launches[i]));
  const std::string more =
      launches.size() > k_most_named ? fmt::format(" and {} more", launches.size() - k_most_named) : "";
  return fmt::format("{} {}{}", launches.size() == 1 ? "arm" : "arms", join(numbers, ", "), more);
}

}  // namespace bracket
