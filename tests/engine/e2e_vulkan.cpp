// Real builds on a real Vulkan device, which lavapipe computes on the CPU. Its speeds mean nothing.
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

// With one size of batch there are few shaders to compile, and each takes lavapipe seconds.
constexpr const char* k_flags = " -- -t 1 -c 512 -ub 1 -fa off";

struct VulkanHost : Workspace {
  VulkanHost() {
    env.merge(lavapipe());
    REQUIRE(run({"model", "moe", "moe.gguf"}).code == 0);
  }

  ToolRun against(const std::string& new_side, const std::string& options) const {
    fs::remove_all(path("run"));
    return run(
        Words{"compare", "--old", server, "--new", new_side, "-m", "moe.gguf", "--out", "run", "-o", "json"} +
        split(options + k_flags, ' '));
  }
  // Two launches of each side, and a margin that no noise reaches.
  ToolRun timed_against(const std::string& new_side) const {
    return against(new_side, "--checks speed -p 64 -n 4 -r 1 --brackets 2 --margin 50");
  }
  ToolRun with_flags(const std::string& flags) const {
    return against(server + " " + flags, "--case api:chat-plain");
  }

  std::string server = real_build(9222) + "/bin/llama-server";
};

double gpu_mib(const Json& offload) {
  return offload.at("devices").at(0).at("weights_mib");
}

}  // namespace

TEST_CASE_FIXTURE(VulkanHost, "doctor and every report name the device, its layers and its MiB") {
  for (const int build : {8224, 9222}) {
    const std::string said =
        run(Words{"doctor", real_build(build)} + split(std::string("-m moe.gguf") + k_flags, ' ')).out;
    CHECK_HAS(said, "runs on Vulkan0 (llvmpipe");
    CHECK_HAS(said, "with 5 of 5 layers and 9.0 of the model's 10.9 MiB");
  }
  const ToolRun same = with_flags("");
  CHECK(same.code == 0);
  CHECK(same.findings("offload_changed") == "");
  for (const char* format : {"text", "md", "html", "json", "csv", "prom"})
    CHECK_HAS(run({"report", "run", "-o", format}).out, "Vulkan0");
}

TEST_CASE_FIXTURE(VulkanHost, "experts that leave the GPU are seen, though the count of layers stays") {
  const ToolRun outcome = with_flags("--cpu-moe");
  const Json offload = outcome.json().at("offload");
  CHECK(offload[1].at("gpu_layers") == offload[0].at("gpu_layers"));
  CHECK(gpu_mib(offload[1]) < gpu_mib(offload[0]) / 2);
  CHECK_HAS(outcome.reason(), "it has 3.0 MiB on the GPU, down from 9.0 MiB");
  CHECK_HAS(with_flags("-ngl 2").findings("offload_changed"), "with 2 of 5 layers");
}

TEST_CASE_FIXTURE(VulkanHost, "a build that --fit or a failing driver puts on the CPU is a regression") {
  for (const std::string& side : {server + " -fitt 100000000", "VK_ICD_FILENAMES=/nowhere " + server}) {
    INFO(side);
    const ToolRun outcome = timed_against(side);
    CHECK(outcome.code == 1);
    CHECK_HAS(detail(outcome, "launch", "gpu", "regressed"), "new runs on the CPU, where old uses the GPU");
    const std::string issue = run({"report", "run", "-o", "issue"}).out;
    CHECK(issue.starts_with("## Misc. bug: llama-server b9222 runs on the CPU"));
    CHECK_HAS(issue, "Expected: it runs on Vulkan0, with 5 of 5 layers");
    CHECK_HAS(issue, "Received: it runs on the CPU");
  }
}

TEST_CASE_FIXTURE(VulkanHost, "the device computes what the CPU does, within rounding") {
  const ToolRun outcome = against(server + " --device none", "--checks quality --quality-tokens 256");
  CHECK_MESSAGE(outcome.code == 0, outcome.reason());
  CHECK(outcome.effect_of(Ground::less_on_gpu) == "limit");
  CHECK_FALSE(outcome.json().at("quality").empty());
}
