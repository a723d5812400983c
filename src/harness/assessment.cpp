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

Reason reason_about(const CaseResult& result, Effect effect, Ground ground, std::string text) {
  return {result.side, effect, ground, std::move(text), result.model, result.check, result.name, result.harm};
}

std::string arm_number(const Run& run, int launch) {
  return std::to_string(std::count_if(run.launches.begin(), run.launches.begin() + launch + 1,
                                      [](const Launch& it) { return it.purpose == Purpose::arm; }));
}

}  // namespace

void Assessment::add_finding(Severity severity, FindingCode code, const std::string& message) const {
  report.findings.push_back({severity, code, about_model(*this, message)});
}

Reason& Assessment::add_reason(const std::string& side, Effect effect, Ground ground,
                               const std::string& text) const {
  return report.reasons.emplace_back(Reason{side, effect, ground, text, model, check});
}

void Assessment::add(CaseResult result, Ground ground) const {
  if (!is_reported(check_plan().cases, result)) return;
  accept_if_named(plan(), result);
  // What the user had accepted may have been a mere refusal.
  if (result.accepted && result.harm == Harm::server)
    report.reasons.push_back(reason_about(result, Effect::caveat, Ground::crash_accepted,
                                          fmt::format("{} goes down in {} case {}, which is accepted",
                                                      result.side, result.check, result.name)));
  if (!result.caveat.empty()) {
    report.reasons.push_back(reason_about(result, Effect::caveat, Ground::case_changed, result.caveat));
    report.reasons.back().harm = Harm::wait;
  }
  if (result.blocks)
    report.reasons.push_back(reason_about(
        result, result.change == Change::inconclusive ? Effect::inconclusive : Effect::regression, ground,
        result.headline.empty() ? usual_headline(result) : result.headline));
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
    report.reasons.push_back(reason_about(result, is_proven ? Effect::regression : Effect::inconclusive,
                                          Ground::requests_fail, result.detail));
  report.cases.push_back(std::move(result));
}

bool Assessment::has_failed(const std::string& side) const {
  return verdict_of(reasons_against(report.reasons, side, baseline(), model)) > Verdict::inconclusive;
}

std::string Assessment::arm_name(int launch) const {
  return "launch " + arm_number(run, launch);
}

std::string Assessment::arm_names(const std::vector<int>& launches) const {
  constexpr std::size_t k_most_named = 6;
  Strings numbers;
  for (std::size_t i = 0; i < std::min(launches.size(), k_most_named); ++i)
    numbers.push_back(arm_number(run, launches[i]));
  const std::string more =
      launches.size() > k_most_named ? fmt::format(" and {} more", launches.size() - k_most_named) : "";
  return fmt::format("{} {}{}", launches.size() == 1 ? "launch" : "launches", join(numbers, ", "), more);
}

}  // namespace bracket
