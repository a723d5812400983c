#include <doctest/doctest.h>

#include "llama/server/log.hpp"
#include "llama/server/offload.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Offload captured(const std::string& name) {
  return read_offload(data_file("captures/" + name + ".log"));
}

Offload with_mib(double on_gpu, double model_mib) {
  return {25, 25, model_mib, {{"CUDA0", "", on_gpu}}};
}

}  // namespace

TEST_CASE("offload is read from the real load, and not from the trials of --fit") {
  CHECK(captured("b9222/vulkan-no-room").is_on_cpu());
  CHECK(describe(captured("b9222/vulkan-cpu-moe")) ==
        "Vulkan0 (llvmpipe (LLVM 23.1.1, 256 bits)), with 5 of 5 layers and 3.0 of the model's 10.9 MiB");
  CHECK(captured("b8646/vulkan-two-layers").gpu_layers == 2);
  CHECK(captured("b8646/vulkan-two-layers").gpu_mib() == doctest::Approx(3.71));
  for (const char* name : {"b5649/spec-server", "b10470/mtp-server-lv4", "ik-8337e4c/spec-server"})
    CHECK(describe(captured(name)) == "the CPU");
  CHECK_FALSE(captured("b9222/mtp-server").is_known());
}

TEST_CASE("a draft model's load is not taken for the main model's") {
  const std::string on_gpu = data_file("captures/b8646/vulkan-two-layers.log");
  const std::string on_cpu = data_file("captures/b8646/spec-server.log");
  CHECK(read_offload(on_gpu + on_cpu) == read_offload(on_gpu));
  CHECK(read_offload(on_cpu + on_gpu).is_on_cpu());
}

TEST_CASE("each device's buffers are added up, and those in host memory are left out") {
  std::string log = "llm_load_tensors: offloaded 49/49 layers to GPU\n";
  for (const char* buffer : {"CUDA0 model", "CUDA0_Split", "CUDA1 model", "CUDA_Host model",
                             "CPU_REPACK model", "AMX model", "RPC0[10.0.0.2:50052] model"})
    log += fmt::format("load_tensors: {:>20} buffer size =  1000.50 MiB\n", buffer);
  CHECK(read_offload(log).devices ==
        std::vector<DeviceShare>{{"CUDA0", "", 2001}, {"CUDA1", "", 1000.5}, {"RPC0", "", 1000.5}});
  CHECK_FALSE(read_offload("offloaded many layers to GPU").is_known());
}

TEST_CASE("a backend that finds no GPU is a fall-back, unless another took the model") {
  CHECK_HAS(no_gpu_line(data_file("captures/b9222/vulkan-no-driver.log")), "no usable GPU found");
  for (const char* line : {"ggml_cuda_init: failed to initialize CUDA: CUDA driver version is insufficient",
                           "ggml_cuda_init: failed to initialize ROCm: no ROCm-capable device is detected",
                           "ggml_vulkan: No devices found."}) {
    const std::string log = fmt::format("{}\nload_tensors: offloaded 33/33 layers to GPU\n", line);
    CHECK(no_gpu_line(log) == line);
    CHECK(read_offload(log).is_on_cpu());
    CHECK(read_offload(log + "load_tensors:        CUDA0 model buffer size = 9.00 MiB").gpu_layers == 33);
  }
}

TEST_CASE("less on the GPU counts by what it leaves to the CPU") {
  CHECK(has_less_on_gpu(with_mib(488, 1355), with_mib(1300, 1355)));
  CHECK(has_less_on_gpu(with_mib(39'500, 41'000), with_mib(40'000, 41'000)));
  CHECK_FALSE(has_less_on_gpu(with_mib(19'500, 120'000), with_mib(20'000, 120'000)));
  CHECK_FALSE(has_less_on_gpu(with_mib(1300, 1355), with_mib(488, 1355)));
  CHECK_FALSE(has_less_on_gpu({}, with_mib(488, 1355)));
}
