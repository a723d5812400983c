#include "check/assessment.hpp"

#include <fnmatch.h>

namespace bracket {
namespace {

std::string about_model(const Assessment& assessment, const std::string& text) {
  return assessment.plan().models.size() > 1 ? fmt::format("{}: {}", assessment.model, text) : text;
}

std::string arm_number(const Run& run, int launch) {
  return std::to_string(std::count_if(run.launches.begin(), run.launches.begin() + launch + 1,
                                      [](const Launch& it) { return it.purpose == Purpose::arm; }));
}

}  // namespace

void Assessment::add_finding(Severity severity, FindingCode code, const std::string& message) const {
  report.findings.push_back({severity, code, about_model(*this, message)});
}

void Assessment::add_objection(const std::string& side, Verdict verdict, const std::string& reason) const {
  notes.objections.push_back({side, verdict, reason, model});
}

Change Assessment::change_of(bool old_works, bool new_works) const {
  if (!compares()) return new_works ? Change::pass : Change::fail;
  if (old_works) return new_works ? Change::both_pass : Change::regressed;
  return new_works ? Change::fixed : Change::both_fail;
}

bool is_accepted_by(const std::string& pattern, const CaseResult& result) {
  return pattern == result.name || pattern == result.check + ":" + result.name ||
         fnmatch(pattern.c_str(), result.name.c_str(), 0) == 0 ||
         fnmatch(pattern.c_str(), (result.check + ":" + result.name).c_str(), 0) == 0;
}

void Assessment::add(CaseResult result, const std::string& reason) const {
  const auto& patterns = plan().accepted;
  result.accepted = result.blocks &&
                    std::ranges::any_of(patterns, [&](const auto& it) { return is_accepted_by(it, result); });
  result.blocks &= !result.accepted;
  if (result.blocks)
    add_objection(result.side,
                  result.change == Change::inconclusive ? Verdict::inconclusive : Verdict::regression,
                  reason);
  report.cases.push_back(std::move(result));
}

void Assessment::add(CaseResult result) const {
  result.summary = result.detail;
  result.blocks |= result.change == Change::regressed || result.change == Change::fail;
  const char* verb = result.change == Change::inconclusive ? "may have got worse"
                     : result.change == Change::fail       ? "fails"
                                                           : "newly fails";
  const std::string reason =
      fmt::format("{} case {} {}: {}", result.check, result.name, verb, shorten(result.detail, 200));
  add(std::move(result), reason);
}

void Assessment::add_failed_requests(CaseResult result) const {
  const bool is_proven = result.change == Change::regressed || result.change == Change::fail;
  add_objection(result.side, is_proven ? Verdict::regression : Verdict::inconclusive, result.detail);
  report.cases.push_back(std::move(result));
}

bool Assessment::has_failed(const std::string& side) const {
  return std::ranges::any_of(notes.objections, [&](const Objection& it) {
    return (it.side == side || it.side == baseline()) && (it.model == model || it.model.empty()) &&
           it.verdict > Verdict::inconclusive;
  });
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

void add_evidence(CaseFailure& failure, const Run& run, const Reproduction& evidence) {
  failure.request = run.folder + "/" + evidence.request;
  failure.reply = run.folder + "/" + evidence.reply;
  failure.server = evidence.server;
  failure.curl = fmt::format(
      "curl -sSN {} -H 'Content-Type: application/json'{} --data-binary {}", shell_quote(evidence.url),
      evidence.needs_key ? " -H \"Authorization: Bearer $API_KEY\"" : "", shell_quote("@" + failure.request));
}

CaseFailure failure_of(const Run& run, const Observation& seen, const std::string& expected,
                       const std::string& received) {
  CaseFailure failure{run.launch(seen.launch).side,
                      Outcome::differs,
                      seen.variant,
                      fmt::format("the {} reply", name_of(seen.variant)),
                      expected,
                      received};
  if (seen.evidence) add_evidence(failure, run, *seen.evidence);
  return failure;
}

}  // namespace bracket
