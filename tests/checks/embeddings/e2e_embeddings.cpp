#include "llama/gguf/writer.hpp"
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// Only the faults of speed are about timing, so the others leave it a wide margin.
constexpr const char* k_quick_embeddings = "--checks embeddings --brackets 1 -r 2 --margin 99";

ToolRun compare_embedders(const Workspace& workspace, const std::string& old_side,
                          const std::string& new_side, const std::string& options = k_quick_embeddings) {
  return workspace.run(
      Words{"compare", "--old", old_side, "--new", new_side, "-m", workspace.model(), "-o", "json"} +
      split(options, ' '));
}

ToolRun with_vector_fault(const std::string& fault, const std::string& pooling = "mean") {
  const Workspace workspace;
  return compare_embedders(workspace, workspace.proxied("sound", "--pooling " + pooling),
                           workspace.proxied(fault, "--pooling " + pooling));
}

Words cases_that(const ToolRun& outcome, const char* change) {
  Words names;
  for (const Json report = outcome.json(); const Json& it : report.at("cases")) {
    if (it.at("change") == change) names.push_back(it.at("case"));
  }
  return names;
}

}  // namespace

TEST_CASE("vectors that only round differently pass, and another pooling is a regression") {
  const ToolRun rounded = compare_sims("--pooling mean", "--pooling rounded", k_quick_embeddings);
  CHECK(cases_that(rounded, "both_pass") == Words{"batch", "alone", "large-batch", "short", "long",
                                                  "other-scripts", "empty", "neighbours", "base64"});
  CHECK(rounded.json().at("embeddings")[0].at("verdict") == "within_noise");
  const ToolRun moved = compare_sims("--pooling mean", "--pooling last", k_quick_embeddings);
  CHECK(moved.code == 1);
  CHECK_HAS(moved.reason(), "its vectors do not fit an index that old has made");
  CHECK_HAS(detail(moved, "embeddings", "neighbours", "regressed"),
            "queries miss their nearest text in the existing index");
  CHECK_HAS(detail(moved, "embeddings", "batch", "regressed"), "tried again");
}

TEST_CASE("each way of spoiling vectors fails the case that is about it (long)") {
  CHECK(cases_that(with_vector_fault("base64-big-endian"), "regressed") == Words{"base64"});
  CHECK(cases_that(with_vector_fault("long-texts-cut"), "regressed") == Words{"long"});
  CHECK(cases_that(with_vector_fault("other-scripts-dropped"), "regressed") == Words{"other-scripts"});
  CHECK(cases_that(with_vector_fault("batch-reversed"), "regressed") ==
        Words{"batch", "large-batch", "neighbours", "base64"});
  CHECK(cases_that(with_vector_fault("crash-on-empty-text"), "regressed") == Words{"empty"});
  CHECK_HAS(with_vector_fault("vectors-not-normalised").reason(), "a norm of 3, not 1");
  CHECK(cases_that(with_vector_fault("large-batch-repeats"), "regressed") == Words{"large-batch"});
  CHECK(with_vector_fault("batches-refused").json().at("embeddings")[0].at("verdict") == "worse");
  CHECK_HAS(with_vector_fault("vectors-cut").reason(), "16 numbers, not 32");
  CHECK(cases_that(with_vector_fault("empty-text-refused"), "changed") == Words{"empty"});
}

TEST_CASE("a reranker is compared by its scores and their order") {
  const ToolRun same = with_vector_fault("sound", "rank");
  CHECK(same.json().at("embeddings")[0].at("order_kept_pct") == 100);
  CHECK(same.cell("throughput").at("workload") == "rerank 32x128B");
  CHECK(cases_that(same, "regressed").empty());
  const ToolRun rescaled = with_vector_fault("scores-as-probabilities", "rank");
  CHECK(rescaled.code == 1);
  CHECK(rescaled.json().at("embeddings")[0].at("order_kept_pct") == 100);
  CHECK_HAS(with_vector_fault("scores-lose-their-index", "rank").reason(), "have changed their order");
  CHECK_HAS(compare_sims("--pooling rank", "--pooling mean", k_quick_embeddings).reason(),
            "new cannot complete a request");
}

TEST_CASE("texts a second are timed in brackets") {
  const ToolRun outcome =
      compare_sims("--pooling mean --sim-prefill 50000", "--pooling mean --sim-prefill 5000",
                   "--checks embeddings --brackets 3 -r 2");
  CHECK(outcome.arms() == "old new old new old new old");
  const Json cell = outcome.cell("throughput");
  CHECK(cell.at("unit") == "texts/s");
  CHECK(cell.at("gated") == true);
  CHECK(cell.at("new") < cell.at("old"));
  // The simulated server cannot be faster than its rate, and a text has over 16 words.
  CHECK(cell.at("new") < 5000 / 16);
}

TEST_CASE("a lone side is held against its own batch") {
  const Workspace workspace;
  const auto check = [&](const char* fault) {
    return workspace.run({"check", "--server", workspace.proxied(fault, "--pooling mean"), "-m",
                          workspace.model(), "--checks", "embeddings", "-r", "1", "-o", "json"});
  };
  CHECK(check("sound").code == 0);
  CHECK(cases_that(check("base64-big-endian"), "fail") == Words{"base64"});
  CHECK(has(cases_that(check("batch-reversed"), "fail"), "alone"));
}

TEST_CASE("an embedding model gets the check by default, known by its header or by its server") {
  const Workspace workspace;
  for (const auto& [pooling, flag] : {std::pair{1U, "--embeddings"}, {4U, "--reranking"}}) {
    GgufWriter encoder;
    encoder.add_u32("bert.pooling_type", pooling);
    write_file(workspace.path("encoder.gguf"), encoder.bytes());
    const ToolRun planned = workspace.run(
        {"compare", "--old", BRACKET_SIM, "--new", BRACKET_SIM, "-m", "encoder.gguf", "--dry-run"});
    CHECK_HAS(planned.out, "embeddings, memory");
    CHECK_HAS(planned.out, flag);
    CHECK_HAS(
        workspace
            .run({"check", "--server", BRACKET_SIM, "-m", "encoder.gguf", "--checks", "speed", "--dry-run"})
            .out,
        "--checks embeddings");
  }
  const RunningSim mean(workspace, {"--pooling", "mean"});
  const RunningSim last(workspace, {"--pooling", "last"});
  const ToolRun outcome =
      workspace.run({"compare", "--old", "http://" + mean.address, "--new", "http://" + last.address,
                     "--brackets", "1", "-r", "2", "-o", "json"});
  CHECK(outcome.code == 1);
  CHECK(has(cases_that(outcome, "regressed"), "batch"));
  const RunningSim reranker(workspace, {"--pooling", "rank"});
  CHECK(workspace.run({"doctor", "http://" + reranker.address, "-o", "json"}).reason() ==
        "it starts and completes a request");
}

TEST_CASE("on real builds the same pooling agrees, and mean against last is a regression") {
  const Workspace workspace;
  const auto compare = [&](const std::string& old_pooling, const std::string& new_pooling) {
    const auto side = [](int number, const std::string& pooling) {
      return real_build(number) + "/bin/llama-server -t 1 -c 1024 --embeddings --pooling " + pooling;
    };
    return compare_embedders(workspace, side(8646, old_pooling), side(9222, new_pooling),
                             "--brackets 1 -r 1 --margin 99");
  };
  for (const char* pooling : {"mean", "none"})
    CHECK(has(cases_that(compare(pooling, pooling), "both_pass"), "neighbours"));
  CHECK(has(cases_that(compare("mean", "last"), "regressed"), "batch"));
}
