#include <cmath>

#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

ToolRun compare_quality(const std::string& old_flags, const std::string& new_flags,
                        const std::string& more = "") {
  return compare_sims(old_flags, new_flags, "--checks quality --seed 1" + (more.empty() ? "" : " " + more));
}

Json quality_row(const ToolRun& outcome, const std::string& workload = "all",
                 const std::string& side = "new") {
  for (const Json report = outcome.json(); const Json& row : report.at("quality")) {
    if (row.at("workload") == workload && row.at("side") == side) return row;
  }
  FAIL("no quality row ", workload, " in ", outcome.out, outcome.err);
  return {};
}

double rise_of(const Json& row) {
  return row.at("perplexity_change_pct");
}

}  // namespace

TEST_CASE("equal sides are identical on every text, after a short prefix and a long one") {
  const ToolRun outcome = compare_quality("", "");
  CHECK(outcome.code == 0);
  CHECK(outcome.effect_of(Ground::computes_alike) == "remark");
  for (const char* workload : {"all", "prose", "code", "german", "long"})
    CHECK(quality_row(outcome, workload).at("verdict") == "identical");
  CHECK(quality_row(outcome).at("tokens") <= 384);
  CHECK(quality_row(outcome, "prose").at("prefix_tokens") < 140);
  CHECK(quality_row(outcome, "long").at("prefix_tokens") > 4000);
}

TEST_CASE("a known rise is measured, and is a regression only beyond the limit") {
  const ToolRun worse = compare_quality("", "--sim-loss 0.1 --sim-scatter 0.1");
  CHECK(worse.code == 1);
  CHECK_HAS(worse.reason(), "it computes worse: perplexity +1");
  const Json row = quality_row(worse);
  CHECK(row.at("verdict") == "worse");
  CHECK(row.at("interval_pct")[0] < 100 * std::expm1(0.1));
  CHECK(row.at("interval_pct")[1] > 100 * std::expm1(0.1));
  CHECK_HAS(detail(worse, "quality", "perplexity", "regressed"),
            "failed 4 of 4 times on new and 0 of 4 on old");
  CHECK_HAS(string_at(worse.test_case("quality", "perplexity").at("failure"), "curl"), "/completion");

  const ToolRun allowed =
      compare_quality("", "--sim-loss 0.1 --sim-scatter 0.1", "--max-perplexity-rise 15%");
  CHECK(allowed.code == 0);
  CHECK(quality_row(allowed).at("verdict") == "changed");
  CHECK(allowed.effect_of(Ground::computes_differently) == "caveat");
  CHECK(compare_quality("", "--sim-loss 0.1", "--accept quality:perplexity").code == 0);
  CHECK(quality_row(compare_quality("--sim-loss 0.3", "")).at("verdict") == "changed");
  CHECK_HAS(compare_quality("--sim-loss 3", "").reason(),
            "but it computes differently: it expects the same token");
}

TEST_CASE("the same difference is rounding or a change, by what the control shows") {
  const ToolRun noisy = compare_quality("--sim-rounding 0.3", "--sim-rounding 0.3 --sim-scatter 0.3");
  CHECK(quality_row(noisy).at("verdict") == "within_noise");
  CHECK(quality_row(noisy).at("control_kl_divergence") > 1e-3);
  const ToolRun exact = compare_quality("", "--sim-scatter 0.3");
  CHECK(quality_row(exact).at("verdict") == "changed");
  CHECK(exact.code == 0);
}

TEST_CASE("a model that rounds too coarsely to rule a rise out passes if new is as near as the control") {
  const ToolRun coarse = compare_quality("--sim-rounding 1", "--sim-scatter 1", "--quality-tokens 96");
  CHECK(coarse.code == 0);
  CHECK(quality_row(coarse).at("interval_pct")[1] > 5);
  CHECK(compare_quality("", "--sim-scatter 1", "--quality-tokens 96").code == 3);
}

TEST_CASE("a fault at depth alone is found and placed") {
  const ToolRun outcome = compare_quality("", "--sim-loss 6 --sim-loss-from 1000");
  CHECK(outcome.code == 1);
  CHECK(quality_row(outcome, "prose").at("verdict") == "identical");
  const Json place = quality_row(outcome, "long").at("first_divergence");
  CHECK(place.at("depth") > 4000);
  CHECK(string_at(place, "text").size() > 12);
  // All texts together rise by less than the limit.
  const ToolRun slight = compare_quality("", "--sim-loss 0.08 --sim-loss-from 1000 --sim-scatter 0.01");
  CHECK(slight.code == 1);
  CHECK_HAS(slight.reason(), "after a long prefix");
}

TEST_CASE("tokens are added until it is decided, unless their number is given") {
  const Workspace workspace;
  const Words command = {"compare",
                         "--old",
                         workspace.sim(),
                         "--new",
                         workspace.sim("--sim-loss 0.025 --sim-scatter 0.9"),
                         "-m",
                         workspace.model(),
                         "--checks",
                         "quality",
                         "--seed",
                         "1",
                         "-o",
                         "json"};
  const ToolRun outcome = workspace.run(command + Words{"--out", "run"});
  CHECK(outcome.code == 0);
  CHECK(quality_row(outcome).at("tokens") > 2000);
  CHECK(quality_row(outcome).at("interval_pct")[1] < 5);
  CHECK(has(mapped(workspace.records("launch"), [](const Json& it) { return string_at(it, "purpose"); }),
            "follow_up"));
  CHECK(workspace.run({"report", "run", "-o", "json"}).out == outcome.out);

  const ToolRun few = workspace.run(command + Words{"--quality-tokens", "100"});
  CHECK(few.code == 3);
  CHECK(quality_row(few).at("tokens") == 100);
  CHECK_HAS(few.findings("undecided"), "--quality-tokens");
}

TEST_CASE("a run that was killed while it scored is finished by resume") {
  const Workspace workspace;
  const ToolRun whole = workspace.run(
      {"compare", "--old", workspace.sim(), "--new", workspace.sim("--sim-loss 0.01 --sim-scatter 0.1"), "-m",
       workspace.model(), "--checks", "quality", "-o", "json", "--out", "run"});
  const std::string records = workspace.read("run/records.jsonl");
  write_file(workspace.path("run/records.jsonl"), records.substr(0, records.rfind("predictions")));
  CHECK(workspace.run({"resume", "run", "-o", "json"}).json().at("quality") == whole.json().at("quality"));
}

TEST_CASE("a loss that one launch has and the next has not is no regression") {
  const ToolRun outcome = compare_quality("", "--sim-loss 0,0.5,0");
  CHECK(outcome.code == 0);
  CHECK(quality_row(outcome).at("verdict") == "inconclusive");
  CHECK_HAS(detail(outcome, "quality", "perplexity", "changed"), "failed 0 of");
}

TEST_CASE("every way of making a server follow a text gives the same figures") {
  for (const std::string style : {"bias", "fork", "drafts"}) {
    const Json row = quality_row(compare_quality("", "--sim-scoring " + style, "--quality-tokens 120"));
    CHECK_MESSAGE(std::abs(rise_of(row)) < 0.01, style);
    CHECK_MESSAGE(row.at("tokens") == 120, style);
  }
  CHECK(
      quality_row(compare_proxied("completion-gone", "--checks quality --quality-tokens 32")).at("verdict") ==
      "identical");
}

TEST_CASE("a side that cannot be scored is said to be untested, with the reason") {
  const auto reason = [](const std::string& flags) {
    const ToolRun outcome = compare_sims("", flags, "--checks quality,memory --quality-tokens 200");
    CHECK(outcome.code == 3);
    return detail(outcome, "quality", "perplexity", "not_testable");
  };
  CHECK_HAS(reason("--sim-tokens other"), "on new, its model has another vocabulary");
  CHECK_HAS(reason("--sim-scoring stuck-bias"), "the probabilities after forcing");
  const ToolRun uncached =
      compare_quality("", "--sim-scoring bias --sim-fault forgets", "--quality-tokens 100");
  CHECK_HAS(detail(uncached, "quality", "long-prefix", "not_testable"), "prompt cache");
  CHECK(quality_row(uncached).at("verdict") == "identical");
}

TEST_CASE_FIXTURE(Workspace, "with one side, quality is said to be untested beside a check that has run") {
  const ToolRun outcome =
      run({"check", "--server", sim(), "-m", model(), "--checks", "cache,quality", "-o", "json"});
  CHECK(outcome.code == 3);
  CHECK_HAS(outcome.reason(), "quality compares two sides");
}

TEST_CASE("a side that cuts text in another way passes only with a word") {
  const ToolRun outcome = compare_quality("", "--sim-tokens recut");
  CHECK(outcome.code == 0);
  CHECK(outcome.effect_of(Ground::case_changed) == "caveat");
  CHECK_HAS(detail(outcome, "quality", "tokens", "changed"), "ferry");
}

TEST_CASE("NaN and a crash while scoring are regressions on one side, and a gap on both") {
  CHECK_HAS(detail(compare_proxied("nan-at-depth", "--checks quality"), "quality", "perplexity", "regressed"),
            "not numbers");
  CHECK(compare_proxied("crash-on-scoring-at-depth", "--checks quality").code == 1);
  const ToolRun both = compare_proxied("nan-at-depth", "--checks quality", "nan-at-depth");
  CHECK(quality_row(both).at("verdict") == "identical");
  CHECK_HAS(both.reason(), "but quality was cut short: on old, its probabilities are not numbers");
}

TEST_CASE("the user's corpus is scored, and one that is too short is said to be") {
  const Workspace workspace;
  std::string corpus = "\xEF\xBB\xBF";
  for (int line = 0; line < 200; ++line) corpus += fmt::format("Line {} of <b>my</b> own notes.\r\n", line);
  write_file(workspace.path("mine.txt"), corpus);
  write_file(workspace.path("tiny.txt"), "Too short.");
  // The seed picks the excerpt, which can fall between two tags.
  const auto run = [&](const char* file) {
    return workspace.run({"compare", "--old", workspace.sim(), "--new", workspace.sim("--sim-loss 6"), "-m",
                          workspace.model(), "--checks", "quality", "--corpus", file, "--seed", "1", "-o",
                          "json"});
  };
  CHECK_HAS(string_at(quality_row(run("mine.txt"), "corpus").at("first_divergence"), "text"), "b>");
  CHECK_HAS(run("tiny.txt").reason(), "--corpus has only 3 tokens");
}

TEST_CASE("a corpus that repeats gets a warning, and a slight difference on it is no regression") {
  const Workspace workspace;
  write_file(workspace.path("same.txt"), join(Strings(2000, "a"), " "));
  const auto run = [&](const std::string& loss) {
    return workspace.run({"compare", "--old", workspace.sim(), "--new", workspace.sim("--sim-loss " + loss),
                          "-m", workspace.model(), "--checks", "quality", "--corpus", "same.txt", "-o",
                          "json"});
  };
  const ToolRun slight = run("0.2");
  CHECK(slight.code == 0);
  CHECK_HAS(slight.findings("input_doubtful"), "repeats itself");
  CHECK(run("3").code == 1);
}

TEST_CASE("in a sweep quality stands beside speed, and a winner that is worse is said to be") {
  const auto sweep = [](const std::string& base_flags, const std::string& fast_flags) {
    const Workspace workspace;
    return workspace
        .run({"compare", "--old", "base=" + workspace.sim(base_flags), "--new",
              "other=" + workspace.sim(fast_flags), "-m", workspace.model(), "--rank", "--checks",
              "speed,quality", "-p", "200", "-n", "24", "--brackets", "2"})
        .out;
  };
  const std::string fast = " --sim-decode 9000 --sim-prefill 400000";
  const std::string out = sweep("", "--sim-loss 0.2" + fast);
  CHECK_HAS(out, "RANKED: other (but it computes worse: perplexity +22.1%) is fastest");
  CHECK_HAS(out, "worse, perplexity +22.1%");
  CHECK_HAS(sweep("--sim-loss 0.2" + fast, ""), "RANKED: base (but it computes worse than other) is fastest");
}

TEST_CASE("quality's bad settings name the fix") {
  CHECK_HAS(compare_quality("", "", "--max-perplexity-rise lots").err, "give a percentage");
  CHECK(compare_quality("", "", "--quality-tokens 1M").code == 2);
}

TEST_CASE("real builds score alike with a grammar, with logit_bias and while drafting") {
  const std::string options = "--checks quality --quality-tokens 96";
  const Json stepped = quality_row(compare_real(6441, 9222, options, "json-calls"));
  CHECK(stepped.at("tokens") == 96);
  CHECK(std::abs(rise_of(stepped)) < 0.5);
  const ToolRun rope =
      compare_real(9222, 9222, options + " --new-env LLAMA_ARG_ROPE_FREQ_BASE=150", "json-calls");
  CHECK(quality_row(rope).at("kl_divergence") > 10 * stepped.at("kl_divergence").get<double>());

  CHECK(
      quality_row(compare_real(9222, 9222, options, "json-calls", " -r e -n 4 --ignore-eos")).at("verdict") ==
      "identical");

  const Workspace workspace;
  REQUIRE(workspace.run({"model", "mtp", "mtp.gguf"}).code == 0);
  const ToolRun drafting =
      workspace.run(Words{"compare", "--old", real_build(9222), "--new-args", "--spec-type draft-mtp",
                          "--new", real_build(9222), "-m", "mtp.gguf", "-o", "json"} +
                    split(options + " -- -t 1 -c 1024", ' '));
  CHECK(quality_row(drafting).at("tokens") == 96);
  CHECK(std::abs(rise_of(quality_row(drafting))) < 0.5);
}
