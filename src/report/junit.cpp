#include "base/units.hpp"
#include "report/formats.hpp"
#include "report/markup.hpp"

namespace bracket {
namespace {

BRACKET_NAMED_ENUM(Result, passed, failure, error, skipped);

struct Test {
  std::string suite;
  std::string name;
  Result result = Result::passed;
  std::string message;
  Strings lines;
};

using Tests = std::vector<Test>;

std::string suite_name(const std::string& model, const std::string& side, const std::string& check) {
  return fmt::format("{} on {}: {}", model, side, check);
}

// A CI job must be red whenever the exit code is not 0, and only then. So the run's verdict is a test, and no
// other fails unless it stands in the way of a pass.
Test verdict_test(const Report& report) {
  const Result result = report.verdict == Verdict::pass         ? Result::passed
                        : report.verdict == Verdict::regression ? Result::failure
                                                                : Result::error;
  Test test{"llama-bracket", "verdict", result,
            fmt::format("{}: {}", name_of(report.verdict), report.reason)};
  for (const auto& it : report.findings) {
    for (auto& line : split(fmt::format("{}: {}", name_of(it.severity), it.message), '\n'))
      test.lines.push_back(std::move(line));
  }
  return test;
}

Test cell_test(const Cell& cell, bool can_fail) {
  const Result result = cell.verdict == CellVerdict::slower && can_fail ? Result::failure
                        : cell.verdict == CellVerdict::slower || cell.verdict == CellVerdict::inconclusive
                            ? Result::skipped
                            : Result::passed;
  std::string message = fmt::format("{}: {} to {} {}", name_of(*cell.verdict), figure(cell.old_value),
                                    figure(cell.new_value), name_of(cell.unit));
  if (cell.interval_pct)
    message += fmt::format(", {} ({})", signed_pct(*cell.delta_pct), cell.interval_text());
  return {suite_name(cell.model, cell.side, cell.workload.check), cell.name(), result, message};
}

Test case_test(const CaseResult& it, bool can_fail) {
  const bool is_broken = it.change == Change::regressed || it.change == Change::fail;
  const bool works = it.change == Change::pass || it.change == Change::both_pass ||
                     it.change == Change::fixed || it.change == Change::changed;
  Test test{suite_name(it.model, it.side, it.check), it.name,
            works                                   ? Result::passed
            : is_broken && !it.accepted && can_fail ? Result::failure
                                                    : Result::skipped,
            fmt::format("{}{}{}", name_of(it.change), it.detail.empty() ? "" : ": ", it.detail)};
  if (it.failure)
    test.lines = {"expected: " + it.failure->expected, "received: " + it.failure->received, it.failure->curl};
  return test;
}

std::string counts(const Tests& tests) {
  const auto count = [&](Result result) { return std::ranges::count(tests, result, &Test::result); };
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests.size(),
                     count(Result::failure), count(Result::error), count(Result::skipped));
}

std::string render_test(const Test& test) {
  std::string body = as_markup_text(test.message);
  for (const auto& line : test.lines) body += "\n" + as_markup_text(line);
  const std::string inside = test.result == Result::passed
                                 ? fmt::format("<system-out>{}</system-out>", body)
                                 : fmt::format(R"(<{0} message="{1}">{2}</{0}>)", name_of(test.result),
                                               as_markup_text(test.message), body);
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", as_markup_text(test.suite),
                     as_markup_text(test.name), inside);
}

}  // namespace

std::string render_junit(const Report& report) {
  const bool can_fail = report.verdict != Verdict::pass;
  Tests tests = {verdict_test(report)};
  for (const auto& cell : report.cells) {
    if (cell.can_regress()) tests.push_back(cell_test(cell, can_fail));
  }
  for (const auto& it : report.cases) tests.push_back(case_test(it, can_fail));

  std::string out = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"llama-bracket\" {} time=\"{:.3f}\">\n",
      counts(tests), report.seconds);
  for (const auto& group : grouped(tests, &Test::suite)) {
    const Tests own = mapped(group, [](const Test* it) { return *it; });
    out += fmt::format("  <testsuite name=\"{}\" {}>\n", as_markup_text(own[0].suite), counts(own));
    for (const auto& test : own) out += render_test(test);
    out += "  </testsuite>\n";
  }
  return out + "</testsuites>\n";
}

}  // namespace bracket
