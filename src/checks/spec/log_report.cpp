#include "checks/spec/spec.hpp"
#include "checks/spec/timing_log.hpp"

namespace bracket {
namespace {

struct LogTotals {
  std::int64_t requests = 0;
  std::int64_t garbled = 0;
  double prompt_tokens = 0;
  double prompt_ms = 0;
  double decoded_tokens = 0;
  double decode_ms = 0;
  DraftTotals drafting;  // of the requests that drafted

  void add(const LoggedRequest& request) {
    garbled += request.is_whole() ? 0 : 1;
    if (request.is_garbled) return;
    ++requests;
    prompt_tokens += request.timings.prompt_n;
    prompt_ms += request.timings.prompt_ms;
    if (request.timings.predicted_n < 2) return;  // decode is timed from the first token
    decoded_tokens += request.timings.predicted_n - 1;
    decode_ms += request.timings.predicted_ms;
    if (!request.drafts) return;
    drafting.add({.predicted_n = request.timings.predicted_n,
                  .predicted_ms = request.timings.predicted_ms,
                  .drafting = Drafting{.logged = request.drafts, .by_position = request.by_position}});
  }
};

}  // namespace

Report log_report(const std::string& file) {
  const fs::path path = file == "-" ? "/dev/stdin" : file;
  const std::string name = path.filename();
  LogTotals totals;
  TimingLogReader reader([&](const LoggedRequest& request) { totals.add(request); });
  read_timing_log(path, reader);
  if (totals.requests == 0)
    throw InputError(
        "'{}' holds no timings that can be read; give a run folder, or llama-server's stderr as plain text",
        file);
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
                            .workload = task_workload({.task = "all requests"}),
                            .metric = metric,

                            .new_value = ms > 0 ? std::optional(1000 * tokens / ms) : std::nullopt});
  };
  add_rate(Metric::prefill, totals.prompt_tokens, totals.prompt_ms);
  add_rate(Metric::decode, totals.decoded_tokens, totals.decode_ms);
  if (totals.drafting.drafted > 0) {
    report.add_row(Acceptance{
        name, "log", task_workload({.task = fmt::format("the {} that drafted", totals.drafting.requests)}),
        totals.drafting});
    if (reader.drafts_from_checkpoints())
      report.findings.push_back({Severity::warning, FindingCode::acceptance_overstated,
                                 "it drafted from checkpoints. Some builds, such as b9222, then count "
                                 "replayed tokens as accepted"});
  }
  if (totals.garbled > 0) {
    report.findings.push_back(
        {Severity::warning, FindingCode::log_unread,
         fmt::format(
             "in {} of timings a line is missing or cannot be read, and what it would say is left out",
             counted(totals.garbled, "block"))});
  }
  return report;
}

}  // namespace bracket
