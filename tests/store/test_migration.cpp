#include "base/json.hpp"
#include "checks/all_checks.hpp"
#include "data/store/run_folder.hpp"
#include "report/analyze.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

template <class Record>
Record migrated(const Json& stored) {
  return std::any_cast<Record>(all_checks().codec().decode_record(to_text(stored)));
}

Cause cause_of(const std::string& detail) {
  return migrated<LaunchEnd>({{"type", "launch_end"}, {"detail", detail}}).cause;
}

}  // namespace

TEST_CASE("why a server went down is read from the sentence that 0.3 stored") {
  const std::string sentence =
      "ran out of GPU memory (CUDA), and was killed by signal 6 (SIGABRT): cudaMalloc failed";
  const Cause crashed = cause_of(sentence);
  CHECK(crashed.exit.value_or(Exit()).signal == 6);
  CHECK(crashed.lacked_memory == "GPU memory (CUDA)");
  CHECK(crashed.log_line == "cudaMalloc failed");
  CHECK(cause_of("exited with code 137, and logged nothing about it").exit.value_or(Exit()).code == 137);
  CHECK(cause_of("exited with code 1: couldn't bind HTTP server socket").port_was_taken);
  CHECK(cause_of("was not launched, since a server already answers at http://a").port_was_taken);
  CHECK(cause_of("stopped answering: connection refused").stopped_answering);
  CHECK_FALSE(cause_of("went quiet: a child exited with code 1").exit.has_value());
  CHECK(migrated<Crash>({{"type", "crash"}, {"detail", sentence}}).cause.log_line == "cudaMalloc failed");
}

TEST_CASE("the kind of a problem is read from the words that 0.3 stored") {
  const auto kind_of = [](const char* problem) {
    return migrated<Try>({{"type", "observation"}, {"check", "api"}, {"problem", problem}}).problem.outcome;
  };
  CHECK(kind_of("/tools does not reach the model: the prompt has 9 tokens with it and without") ==
        Outcome::part_dropped);
  CHECK(kind_of("the code at the start does not come back") == Outcome::lost_code);
  CHECK(kind_of("the reply has hardly a word: \"...\"") == Outcome::wordless);
  CHECK(kind_of("HTTP 500") == Outcome::differs);
}

TEST_CASE(
    "the options of a run of 0.3 are read from its settings, for the probe that a resumed sweep writes") {
  const Manifest manifest = all_checks().codec().decode_manifest(data_file("golden/open-loop/manifest.json"));
  std::map<std::string, Strings> options;
  for (const auto& [key, values] : manifest.plan.models[0].checks.options) options[key] = values;
  CHECK(options == std::map<std::string, Strings>{{"n-prompt", {"64-128"}},
                                                  {"n-gen", {"32"}},
                                                  {"rate", {"20.0", "40.0"}},
                                                  {"requests", {"12"}},
                                                  {"goodput", {"ttft=1000.0ms"}}});
}

TEST_CASE("the verdict on a launch follows its cause, whatever its words") {
  Run run = load_run(all_checks().codec(), fs::path(BRACKET_TEST_DATA) / "released-0.3/port-taken");
  const auto failed = std::ranges::find_if(run.launches, &Launch::failed);
  REQUIRE(failed != run.launches.end());
  LaunchEnd& end = failed->end.value();
  const std::string words = std::exchange(end.detail, "said something else");
  CHECK(analyze(all_checks(), run).verdict == Verdict::error);
  end.detail = words;
  end.cause.port_was_taken = false;
  CHECK(analyze(all_checks(), run).verdict == Verdict::regression);
}
