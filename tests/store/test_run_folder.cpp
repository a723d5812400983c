#include "base/masking.hpp"
#include "checks/all_checks.hpp"
#include "checks/load/results.hpp"
#include "checks/speed/speed.hpp"
#include "data/sample.hpp"
#include "report/analyze.hpp"
#include "report/formats.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct Stored {
  TempFolder scratch;
  fs::path path = scratch.path() / "run";
  Run run = simulate({simple_plan(1),
                      [](const SimulatedRequest& request) {
                        return LogRates{0.001 * request.arm * request.arm, 0};
                      },
                      1});

  Stored() {
    keep_secret("sk-secret");
    RunFolder folder(all_checks().codec(), path.string(), run.manifest);
    folder.append(run.schedules.at(0));
    folder.append(run.brackets.at(0));
    for (const auto& launch : run.launches) folder.append(launch);
    for (const auto& sample : run.all<Sample>()) folder.append(sample);
    for (const auto& launch : run.launches) folder.append(*launch.end);
    folder.append(Finding{Severity::info, FindingCode::disturbed, "with sk-secret and \xFF"});
    folder.append(*run.end);
    run.folder = folder.path().string();
    run.findings = {{Severity::info, FindingCode::disturbed, "with *** and \uFFFD"}};
  }

  std::string records() const { return read_file(path / "records.jsonl", 1U << 20U).value(); }
};

}  // namespace

TEST_CASE_FIXTURE(Stored, "a stored run gives the same report") {
  CHECK(render_json(analyze(all_checks(), load_run(all_checks().codec(), path))) ==
        render_json(analyze(all_checks(), run)));
  CHECK(load_run(all_checks().codec(), path / "manifest.json").all<Sample>().size() == 9);
}

TEST_CASE_FIXTURE(Stored, "records that are cut anywhere still load and never pass") {
  const std::string whole = records();
  for (std::size_t size = whole.size() - 1; size-- > 0;) {
    // Each byte of the last three records, and a sample of the rest.
    if (size + 900 < whole.size() && size % 61 != 0) continue;
    fs::resize_file(path / "records.jsonl", size);
    const Report report = analyze(all_checks(), load_run(all_checks().codec(), path));
    CHECK(report.verdict == Verdict::inconclusive);
    CHECK(report.headline.starts_with("stopped early"));
  }
}

TEST_CASE_FIXTURE(Stored, "damage inside the records is named by line") {
  const std::string whole = records();
  write_file(path / "records.jsonl", replace_all(whole, "\n", "\r\n"));
  CHECK(load_run(all_checks().codec(), path).all<Sample>().size() == 9);
  write_file(path / "records.jsonl", replace_all(whole, R"("number":1)", R"("number":"one")"));
  CHECK_HAS(refusal([&] { load_run(all_checks().codec(), path); }), "records.jsonl line 2");
  write_file(path / "records.jsonl", replace_all(whole, R"("launch":2)", R"("launch":99)"));
  CHECK_HAS(refusal([&] { load_run(all_checks().codec(), path); }), "a launch that is not recorded");
  write_file(path / "manifest.json", R"({"format": 2})");
  CHECK_HAS(refusal([&] { load_run(all_checks().codec(), path); }), "it has format 2");
}

TEST_CASE_FIXTURE(Stored, "a run folder is never overwritten") {
  const std::string before = records();
  CHECK_HAS(refusal([&] { const RunFolder again(all_checks().codec(), path.string(), {}); }), "not empty");
  CHECK(records() == before);
}

// Written by the first release, from real builds. It must never be edited.
TEST_CASE("a run of format 1 opens whole") {
  const Run run = load_run(all_checks().codec(), BRACKET_TEST_DATA "/run-format-1");
  const Report report = analyze(all_checks(), run);
  CHECK(run.all<Sample>().size() == 20);
  CHECK(report.arms.size() == 5);
  CHECK(report.cells.at(4).workload.as<SpeedWorkload>().depth == 256);
  CHECK(report.cells.at(4).interval_pct.has_value());
  CHECK(report.cases.size() == 30);
  CHECK(report.sides.at(0).build->files.size() == 7);
  CHECK(report.reason.starts_with("parser case parallel newly fails"));
}

// Written by version 0.2 from a real build: load, a kill and a resume. It must never be edited either.
TEST_CASE("a resumed run of format 1 under load opens whole") {
  const Run run = load_run(all_checks().codec(), BRACKET_TEST_DATA "/run-format-1-resumed");
  const Report report = analyze(all_checks(), run);
  CHECK(run.resumptions.size() == 1);
  CHECK(report.arms.size() == 6);
  CHECK(report.rows<LoadResult>().at(0).completed == 16);
  CHECK(report.cells.at(0).brackets == 2);
}

TEST_CASE_FIXTURE(Stored, "a run is taken up behind its last whole record") {
  const std::string whole = records();
  const auto last_line = whole.rfind('\n', whole.size() - 2) + 1;
  for (const std::size_t size : {last_line, last_line + 1, whole.size() - 2, whole.size() - 1}) {
    write_file(path / "records.jsonl", whole.substr(0, size));
    RunFolder(all_checks().codec(), load_run(all_checks().codec(), path)).append(Finding{.message = "later"});
    const Run again = load_run(all_checks().codec(), path);
    CHECK(again.findings.back().message == "later");
    CHECK(again.end.has_value() == (size == whole.size() - 1));
  }
}
