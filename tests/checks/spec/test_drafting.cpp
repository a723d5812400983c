#include "checks/all_checks.hpp"
#include "checks/spec/spec.hpp"
#include "checks/spec/timing_log.hpp"
#include "harness/inputs.hpp"
#include "llama/command_line/drafting.hpp"
#include "llama/requests/repetition.hpp"
#include "report/analyze.hpp"
#include "support/calibration.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"
#include "support/simulation.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

std::vector<LoggedRequest> requests_in(std::string_view log, std::size_t piece = 1U << 20U) {
  std::vector<LoggedRequest> requests;
  TimingLogReader reader([&](const LoggedRequest& it) { requests.push_back(it); });
  for (std::size_t at = 0; at < log.size(); at += piece) reader.feed(log.substr(at, piece));
  reader.finish();
  return requests;
}

Timings timings_in(const std::string& capture) {
  ReplyReader reader(true, 100);
  reader.feed(200, data_file(capture), 0);
  return reader.finish({.status = 200}).timings.value_or(Timings());
}

}  // namespace

TEST_CASE("every build's log gives the counts of the reply that it belongs to") {
  Words stems = {"b9222/mtp",       "b9222/mtp-ring", "b10470/mtp",
                 "b10470/mtp-ring", "ik-8337e4c/mtp", "ik-8337e4c/mtp-ring"};
  for (const auto& build : captured_builds()) stems.push_back(build + "/spec");
  for (const auto& stem : stems) {
    CAPTURE(stem);
    const Timings timings = timings_in("captures/" + stem + "-stream.sse");
    const Sample sample{.prompt_n = timings.prompt_n,
                        .prompt_ms = timings.prompt_ms,
                        .predicted_n = timings.predicted_n,
                        .predicted_ms = timings.predicted_ms};
    const LoggedRequest logged =
        find_logged(
            data_file("captures/" + stem + (stem == "b10470/mtp" ? "-server-lv4.log" : "-server.log")),
            sample)
            .value_or(LoggedRequest());
    CHECK(timings.draft_n > 0);
    CHECK(logged.drafts == DraftCounts{timings.draft_n, timings.draft_n_accepted});
  }
  CHECK(timings_in("captures/ik-8337e4c/mtp-ring-stream.sse").accepted_by_depth == std::vector{12, 10, 8});
}

TEST_CASE("a log reads the same in any pieces and with colours or Windows line ends") {
  const std::string log = data_file("captures/b10470/mtp-server-lv4.log");
  check_property(
      [&] {
        const std::string dressed =
            replace_all(log, "\n", *rc::gen::element<std::string>("\n", "\r\n", "\x1b[0m\n\x1b[34m"));
        const auto requests = requests_in(dressed, *rc::gen::inRange<std::size_t>(1, 500));
        RC_ASSERT(requests.size() == 2U);
        RC_ASSERT((requests[1].drafts == DraftCounts{48, 5}));
        RC_ASSERT((requests[0].by_position == std::vector{0.583, 0.333, 0.0}));
      },
      30);
}

TEST_CASE("a line that cannot be read is never a zero") {
  const std::string block = "prompt eval time = 1.00 ms / 5 tokens\n eval time = 2.00 ms / 9 tokens\n";
  CHECK_FALSE(requests_in(block).at(0).is_garbled);
  for (const char* line :
       {"draft acceptance rate = nan ( 1 accepted / 2 generated)\n",
        "draft acceptance = 0.5 ( 1 accepted / ) \n", "draft acceptance = 0.5 ( 3 accepted / 2 generated)\n",
        "draft acceptance = 0.5 ( 20 accepted / 40 generated)\n", "draft acceptance = 0.5 ( 1 acc"})
    CHECK(requests_in(block + line).at(0).has_garbled_drafts);
  CHECK(requests_in(replace_all(block, "2.00", "2,00")).at(0).is_garbled);
  CHECK(requests_in(block + " eval time = 2.00 ms / 9 tokens\n").at(1).is_garbled);
  CHECK(requests_in(R"(request: {"content": "eval time = 2.00 ms / 9 tokens"})"
                    "\n")
            .empty());
}

TEST_CASE("loops and remembered text are told from natural text and from copying") {
  const auto tasks = load_scenarios({}, case_readers(all_checks())).tasks;
  REQUIRE(tasks.size() == 10);
  for (const auto& task : tasks) {
    const std::string text = draw_prompt(task, 1, 0);
    CHECK(text != draw_prompt(task, 1, 1));
    CHECK_FALSE(is_looping(text));
    CHECK(is_looping(join({text, text, text}, "")));
    CHECK(repeats_earlier(text, "", {text}));
    CHECK_FALSE(repeats_earlier(text, text, {text}));
  }
}

TEST_CASE("an MTP depth replaces the side's own in the build's spelling") {
  Side side{
      .command = {.args = {"--spec-type", "mtp:n_max=9,p_min=0.5", "-md", "head.gguf"}, .mtp_depth = 2}};
  Side off = side;
  spell_mtp_depth(side, "--spec-type mtp:n_max=1", {});
  CHECK(side.command.args == Words{"-md", "head.gguf", "--spec-type", "mtp:n_max=2,p_min=0.5"});
  off.command.mtp_depth = 0;
  const Environment outer = {{"LLAMA_ARG_SPEC_TYPE", "draft-mtp"}};
  CHECK(draft_request({}, outer).is_made);
  spell_mtp_depth(off, "", outer);
  CHECK_FALSE(draft_request(off.command, outer).is_made);
  Side boxed{.command = {.args = {"run", "--env", "LLAMA_ARG_SPEC_TYPE=ngram-mod", "image"}, .mtp_depth = 0}};
  spell_mtp_depth(boxed, "", {});
  CHECK(boxed.command.args == Words{"run", "image"});
}

TEST_CASE("greedy text is the same or a prefix or different from some token") {
  const auto detail = [](const std::vector<int>& tokens) {
    Run run =
        simulate({task_plan(1), [](const SimulatedRequest&) { return LogRates{.tokens_per_step = 2}; }});
    edit_records<GreedyText>(run) = {{0, {1, 2, 3}}, {2, tokens}};
    const Report report = analyze(all_checks(), run);
    CHECK(report.verdict == Verdict::pass);
    return report.cases.at(0).detail;
  };
  CHECK(detail({1, 2, 3}) == "the same 3 tokens");
  CHECK_HAS(detail({1, 2}), "a prefix");
  CHECK_HAS(detail({1, 5, 3}), "different from token 2");
}

TEST_CASE("the luck of the prompts cancels where both sides share it and counts where they do not") {
  CHECK(calibrate_tasks({.noise = standard_models()[1], .runs = 10}, {.shared = 0.2}).pass >= 90);
  const Rates apart = calibrate_tasks({.noise = standard_models()[1], .runs = 20}, {.own = 0.2});
  CHECK(apart.any_change == 0);
  CHECK(apart.pass < 50);
}

TEST_CASE("a run is not taken up with a task that has been renamed") {
  CheckPlan stored = task_plan(1).models[0].checks;
  CHECK_HAS(refusal([&] { load_inputs(all_checks(), stored); }),
            "the task '0' is no longer in the scenarios");
}
