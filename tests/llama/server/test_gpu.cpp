// On the words that llama.cpp's backends and nvidia-smi really use.
#include "base/lists.hpp"
#include "llama/server/gpu.hpp"
#include "llama/server/log.hpp"
#include "support/fixtures.hpp"

using namespace bracket;
using namespace bracket::test;

TEST_CASE("a lack of memory is named by its backend") {
  const std::string cuda = "allocating 9000.00 MiB on device 0: cudaMalloc failed: out of memory\n";
  const std::string then =
      "alloc_tensor_range: failed to allocate X buffer of size 9\nerror loading model: unable to allocate X "
      "buffer\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {cuda + then, "GPU memory (CUDA)"},
      {"ggml_cuda_init: found 1 ROCm devices:\n" + cuda + then, "GPU memory (ROCm)"},
      {"ROCm error: out of memory\n", "GPU memory (ROCm)"},
      {"CUDA error: out of memory\nggml-cuda.cu:88: CUDA error\n", "GPU memory (CUDA)"},
      {"ggml_vulkan: Device memory allocation of size 9 failed.\n" + then, "GPU memory (Vulkan)"},
      {"  what():  vk::Device::allocateMemory: ErrorOutOfDeviceMemory\n", "GPU memory (Vulkan)"},
      {"ggml_aligned_malloc: insufficient memory (attempted to allocate 9.00 MB)\n" + then, "host memory"},
      {"  what():  std::bad_alloc\n", "host memory"},
      {"llama_init_from_model: failed to allocate compute pp buffers\n", "memory"},
      {"ggml_vulkan: Failed to allocate pinned memory (ErrorOutOfDeviceMemory)\nggml.c:5: GGML_ASSERT(x) "
       "failed\n",
       ""},
      {"warning: failed to mlock 9-byte buffer: Cannot allocate memory\n", ""}};
  for (const auto& [log, memory] : cases) {
    const std::string text = log;
    INFO(text);
    CHECK(lacking_memory(line_that_matters(log), log) == memory);
    CHECK(lacks_memory(log) == !memory.empty());
  }
}

TEST_CASE("only a build that hides how it loads is asked to log more") {
  CHECK(hides_loading(data_file("captures/b9222/mtp-server.log")));
  CHECK_FALSE(hides_loading(data_file("captures/b10470/mtp-server-lv4.log")));
  CHECK_FALSE(hides_loading(data_file("captures/b8646/spec-server.log")));
  CHECK_HAS(cpu_features(data_file("captures/b10470/mtp-server-lv4.log")), "AVX2");
}

TEST_CASE("CUDA_VISIBLE_DEVICES is matched by UUID, and by number only where CUDA counts alike") {
  const auto mixed = parse_gpus(
      "RTX 3060, 12288, 90, 1800, 100, GPU-aa11, 580.1\nRTX 4090, 24564, 50, 2500, 564, GPU-bb22, 580.1\n");
  auto twins = mixed;
  twins[0].name = twins[1].name;
  const auto seen = [](const std::vector<Gpu>& gpus, const char* devices, const char* order = "") {
    return join(mapped(visible_gpus(gpus, {{"CUDA_VISIBLE_DEVICES", devices}, {"CUDA_DEVICE_ORDER", order}}),
                       &Gpu::uuid),
                " ");
  };
  CHECK(seen(mixed, "GPU-bb") == "GPU-bb22");
  CHECK(seen(mixed, "0") == "GPU-aa11 GPU-bb22");
  CHECK(seen(mixed, "0", "PCI_BUS_ID") == "GPU-aa11");
  CHECK(seen(twins, "1, 0") == "GPU-bb22 GPU-aa11");
  CHECK(seen(twins, "1,7,0") == "GPU-bb22");
  CHECK(seen(mixed, "") == "");
  CHECK(seen(mixed, "-1") == "");
  CHECK(free_mib({mixed[1]}) == 24000);
  CHECK(parse_gpu_processes("812, /bin/a, 9400, GPU-bb22").at(0).gpu_uuid == "GPU-bb22");
}
