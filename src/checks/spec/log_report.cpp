#include "checks/spec/log_report.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace bracket {

void LogTotals::add(const LoggedRequest& request) {
  garbled += request.is_whole() ? 0 : 1;
  if (request.is_garbled) return;
  ++requests;
  prompt_tokens += request.prompt_n;
  prompt_ms += request.prompt_ms;
  if (request.predicted_n < 2) return;  // decode is timed from the first token
  decoded_tokens += request.predicted_n - 1;
  decode_ms += request.predicted_ms;
  if (!request.drafts) return;
  drafting.add({.predicted_n = request.predicted_n,
                .predicted_ms = request.predicted_ms,
                .drafting = Drafting{.logged = request.drafts, .by_position = request.by_position}});
}

Report log_report(const LogTotals& totals, const std::string& name) {
  Report report{.verdict = Verdict::pass,
                .reason = fmt::format("{}, as the server timed them. Their sizes and the load on it are "
                                      "whatever they were, so compare with care",
                                      counted(totals.requests, "request")),
                .compares = false,
                .is_log = true,
                .sides = {{.side = "log", .verdict = Verdict::pass}}};
  const auto add_rate = [&](Metric metric, double tokens, double ms) {
    report.cells.push_back({.model = name,
                            .side = "log",
                            .workload = {.task = "all requests"},
                            .metric = metric,
                            .unit = "tokens/s",
                            .new_value = ms > 0 ? std::optional(1000 * tokens / ms) : std::nullopt});
  };
  add_rate(Metric::prefill, totals.prompt_tokens, totals.prompt_ms);
  add_rate(Metric::decode, totals.decoded_tokens, totals.decode_ms);
  if (totals.drafting.drafted > 0) {
    report.acceptance.push_back({name,
                                 "log",
                                 {.task = fmt::format("the {} that drafted", totals.drafting.requests)},
                                 totals.drafting});
    if (totals.drafts_from_checkpoints)
      report.findings.push_back({Severity::warning, "acceptance_overstated",
                                 "it drafted from checkpoints. Some builds, such as b9222, then count "
                                 "replayed tokens as accepted"});
  }
  if (totals.garbled > 0) {
    report.findings.push_back(
        {Severity::warning, "log_unread",
         fmt::format(
             "in {} of timings a line is missing or cannot be read, and what it would say is left out",
             counted(totals.garbled, "block"))});
  }
  return report;
}

}  // namespace bracket
