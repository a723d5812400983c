// With a script for nvidia-smi, and a simulated server that logs what a GPU build would.
#include "support/tool.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

struct GpuHost : Workspace {
  // `cards` and `processes` are shell commands that print the two lists.
  void install(const std::string& cards, const std::string& processes = ":") {
    write_script(path("bin/nvidia-smi"), fmt::format("cd {}\ncase $1 in --query-gpu=*) {};; *) {};; esac",
                                                     shell_quote(path("")), cards, processes));
    env["PATH"] = path("bin") + ":" + env["PATH"];
  }
  ToolRun compare_afresh(const std::string& old_side, const std::string& new_side,
                         const Words& more = {}) const {
    fs::remove_all(path("run"));
    fs::remove(path("journal"));
    return run(compare(old_side, new_side) + more);
  }
};

constexpr const char* k_no_cuda = "--sim-says 'ggml_cuda_init: failed to initialize CUDA: unknown error'";

}  // namespace

TEST_CASE_FIXTURE(GpuHost, "a smaller context from --fit convicts no build") {
  const std::string side = sim("--sim-contexts 4096,4096,4096,200");
  const ToolRun together = compare_afresh(side, side, {"--interleave"});
  CHECK(together.code == 4);
  CHECK_HAS(together.findings("crowded_out"), "got a context of 200 tokens, where it had 4096 before");
  CHECK(compare_afresh(side, side).code == 4);

  // Alone, a context that still holds the workload does no harm.
  const std::string roomy = sim("--sim-contexts 4096,4096,4096,2048");
  CHECK(compare_afresh(roomy, roomy).code == 0);
}

TEST_CASE_FIXTURE(GpuHost, "interleaving that was our own idea is given up when the two do not fit") {
  const std::string side =
      sim("--sim-decodes 4000,5000,5000,5000,5000 --sim-contexts 4096,4096,4096,4096,4096,4096,200,4096");
  const ToolRun outcome = compare_afresh(side, side);
  CHECK_HAS(outcome.findings("interleaved"), "both are loaded and take turns");
  CHECK_HAS(outcome.findings("interleaved"), "went back to brackets");
  CHECK(outcome.code == 0);
  CHECK(compare_afresh(side, side, {"--no-interleave"}).json().at("interleaved") == false);
}

TEST_CASE_FIXTURE(GpuHost, "a build that falls back to the CPU is named as that") {
  const ToolRun fallen =
      compare_afresh(sim("--sim-layers 33"), sim(std::string(k_no_cuda) + " --sim-decode 500"));
  CHECK(fallen.code == 1);
  CHECK(fallen.reason().starts_with("new runs on the CPU, where old uses the GPU: "));
  CHECK_HAS(fallen.reason(), "failed to initialize CUDA");
  CHECK(compare_afresh(sim("--sim-layers 33"), sim("--sim-layers 0")).code == 1);
  CHECK(compare_afresh(sim("--sim-layers 33"), sim("--sim-layers 0"), {"--accept", "launch:gpu"}).code == 0);
  CHECK_HAS(compare_afresh(sim("--sim-layers 33"), "CUDA_VISIBLE_DEVICES= " + sim("--sim-layers 0")).reason(),
            "nothing on the GPU, down from 33 layers");

  const ToolRun once = compare_afresh(sim("--sim-layers 33"), sim(k_no_cuda), {"--brackets", "1"});
  CHECK(once.code == 3);
  CHECK(once.effect_of(Ground::on_cpu) == "inconclusive");

  const ToolRun both = compare_afresh(sim(k_no_cuda), sim(k_no_cuda));
  CHECK(both.code == 0);
  CHECK(both.effect_of(Ground::on_cpu) == "limit");
  const std::string cpu_build = sim("--sim-says 'ggml_vulkan: No devices found.'");
  CHECK(compare_afresh(cpu_build, cpu_build).findings("cpu_fallback") == "");
}

TEST_CASE_FIXTURE(GpuHost, "the headline says that a server ran out of memory") {
  CHECK(compare_afresh(sim(), sim("--sim-fault die --sim-last-words 'CUDA error: out of memory'"))
            .reason()
            .starts_with("new ran out of GPU memory (CUDA) in mid-run"));
  const auto script = write_script(path("faulty/llama-server"),
                                   "echo 'ggml_vulkan: Device memory allocation of size 9 failed.'; exit 1");
  CHECK_HAS(compare_afresh(sim(), script).reason(), "new does not start: it ran out of GPU memory (Vulkan)");
}

TEST_CASE_FIXTURE(
    GpuHost, "a launch waits for VRAM to come back, and without a list of processes its use is still known") {
  // The card is in use from a server's start until the third look after its end.
  install(
      "if kill -0 $(cat pid) 2>/dev/null; then echo 3 >late; elif [ $(cat late) != 0 ]; then echo $(($(cat "
      "late) - 1)) >late; fi; echo \"RTX, 24000, 50, 1800, $(($(cat late) > 0 ? 9500 : 500)), GPU-aa, "
      "580.1\"");
  write_file(path("late"), "0");
  write_file(path("pid"), "99999999");
  const auto script =
      write_script(path("faulty/llama-server"), "cat late >>found; echo $$ >pid; exec " + sim() + " \"$@\"");
  const ToolRun outcome = compare_afresh(script, script, {"--brackets", "1"});
  CHECK(replace_all(read("found"), "\n", "") == "000");
  CHECK(outcome.json().at("arms")[1].at("conditions").at("gpu_memory_mib") == 9000);
  CHECK(outcome.findings("vram_held") == "");
}

TEST_CASE_FIXTURE(GpuHost, "a card that the servers cannot see is no disturbance") {
  install("echo 'RTX, 24000, 90, 1800, 9400, GPU-aa, 580.1'; echo 'RTX, 24000, 50, 1800, 0, GPU-bb, 580.1'",
          "echo '4194999, ollama, 9400, GPU-aa'");
  for (const bool is_shared : {false, true}) {
    const std::string side = fmt::format("CUDA_VISIBLE_DEVICES={} {}", is_shared ? 0 : 1, sim());
    const ToolRun outcome = compare_afresh(side, side);
    CHECK(contains(outcome.findings("gpu_busy"), "ollama") == is_shared);
    CHECK(contains(outcome.findings("disturbed"), "GPU") == is_shared);
  }
}

TEST_CASE_FIXTURE(GpuHost, "a new driver ends --skip-unchanged") {
  install("echo \"RTX, 24000, 50, 1800, 0, GPU-aa, $(cat driver)\"");
  const auto is_skipped = [&](const char* driver) {
    write_file(path("driver"), driver);
    return run({"check", "--server", BRACKET_SIM, "-m", model(), "--checks", "speed", "-p", "100", "-n", "20",
                "--results", "runs", "--skip-unchanged", "-o", "json"})
               .json()
               .at("skipped") == true;
  };
  CHECK_FALSE(is_skipped("580.1"));
  CHECK(is_skipped("580.1"));
  CHECK_FALSE(is_skipped("590.2"));
}

TEST_CASE_FIXTURE(GpuHost, "real b9222 is made to log its layers, and b8646 is not set to debug") {
  const ToolRun outcome = compare_afresh(real_build(8646), real_build(9222),
                                         {"--brackets", "2", "--", "-t", "1", "-c", "1024", "-ngl", "99"});
  const Json arms = outcome.json().at("arms");
  CHECK(arms[3].at("gpu_layers") == 0);
  CHECK_HAS(read("run/" + string_at(arms[3], "log")), "load_tensors");
  CHECK_FALSE(contains(read("run/" + string_at(arms[2], "log")), "assigned to device"));
  CHECK_HAS(outcome.findings("cpu_fallback"), "both sides run on the CPU: warning: no usable GPU found");
}

TEST_CASE_FIXTURE(GpuHost, "one launch with less on the GPU convicts no build, and many acquit none") {
  const std::string once = sim("--sim-layers 33,20,33 --sim-decodes 5000,2500,5000");
  const ToolRun unlucky = compare_afresh(once, once);
  CHECK(unlucky.code == 0);
  CHECK(unlucky.effect_of(Ground::less_on_gpu) == "caveat");
  const std::string often = sim("--sim-layers 33,33,33,0,33,0,33");
  const ToolRun flaky = compare_afresh(often, often);
  CHECK(flaky.code == 3);
  CHECK(flaky.effect_of(Ground::less_on_gpu) == "inconclusive");
}

TEST_CASE_FIXTURE(GpuHost, "a second server that is slower for being second convicts no build") {
  const std::string side = sim("--sim-decodes 5000,5000,5000,3000,5000,3000,5000,3000,5000");
  CHECK(has(std::array{0, 3}, compare_afresh(side, side, {"--interleave", "--budget", "20s"}).code));
}

TEST_CASE_FIXTURE(Workspace,
                  "a real build's first launch already tells its layers, and none is made to debug") {
  const ToolRun outcome = run({"compare",
                               "--old",
                               real_build(8646),
                               "--new",
                               real_build(9222),
                               "-m",
                               model(),
                               "--checks",
                               "speed",
                               "-p",
                               "64",
                               "-n",
                               "4",
                               "--brackets",
                               "1",
                               "--out",
                               "run",
                               "--",
                               "-t",
                               "1",
                               "-c",
                               "512"});
  REQUIRE(outcome.code != 4);
  for (const Json& launch : records("launch")) {
    CHECK(launch.at("gpu_layers") == 0);
    const std::string log = read("run/" + string_at(launch, "log"));
    CHECK_HAS(log, "model buffer size");
    CHECK(contains(log, "verbosity = 4") == (launch.at("side") == "new"));
  }
}

TEST_CASE_FIXTURE(GpuHost, "a context that --fit makes a little smaller is no caveat") {
  CHECK(compare_afresh(sim("-c 8192"), sim("-c 7936")).effect_of(Ground::smaller_context).empty());
  CHECK_HAS(compare_afresh(sim("-c 8192"), sim("-c 4096")).reason(),
            "its context is 4096 tokens, down from 8192");
}

TEST_CASE_FIXTURE(GpuHost, "kernels that are compiled on first use are not taken for a slow GPU") {
  const ToolRun outcome =
      run({"check", "--server", sim("--sim-layers 33 --sim-cold 0.7"), "-m", model(), "--checks", "speed",
           "-p", "2k", "-n", "20", "-r", "1", "--budget", "10s", "--out", "run"});
  const Json pace = Json::parse(read("run/manifest.json")).at("services").at(0).at("pace");
  CHECK(pace.at("prefill_s").get<double>() * 1000 + pace.at("prompt_s").get<double>() < 0.5);
}

TEST_CASE_FIXTURE(GpuHost,
                  "images that a server takes are named as not tested, and their loss is a regression") {
  const ToolRun both = compare_afresh(sim("--sim-vision yes"), sim("--sim-vision yes"));
  CHECK(both.code == 0);
  CHECK_HAS(both.reason(), "not tested: images");
  CHECK_FALSE(contains(compare_afresh(sim(), sim()).reason(), "images"));
  detail(compare_afresh(sim("--sim-vision yes"), sim()), "settings", "images", "regressed");
  CHECK_HAS(compare_afresh(sim("--sim-vision yes"), sim(), {"--case", "speed:*"}).reason(),
            "no longer takes images");
}
