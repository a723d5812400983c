#include "llama/command_line/variables.hpp"

#include "base/lists.hpp"

namespace bracket {

bool is_in_capitals(std::string_view name) {
  return name.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
}

bool is_secret_name(std::string_view name) {
  const Strings words = split(lower(name), '_');
  const auto is_secret_word = [](const std::string& it) {
    return it.ends_with("key") || it.ends_with("token") || contains(it, "secret") || contains(it, "passw") ||
           is_one_of(it, {"pass", "pwd", "pat", "auth", "credentials", "webhook"});
  };
  return words.size() > 1 && words.back() != "file" && std::ranges::any_of(words, is_secret_word);
}

const Strings& build_variables() {
  static const Strings k_names = {"CC",       "CXX",       "CUDACXX",   "HIPCXX", "CFLAGS",
                                  "CXXFLAGS", "CUDAFLAGS", "CUDAARCHS", "LDFLAGS"};
  return k_names;
}

bool bears_on_server(const std::string& name) {
  // A name that ends in _ stands for all that begin with it.
  static const Strings k_names = split(
      // llama.cpp
      "LLAMA_ARG_ GGML_ MTMD_ LLAMA_CACHE LLAMA_LOG_ LLAMA_SET_ROWS LLAMA_ATTN_ LLAMA_GRAPH_ LLAMA_KV_ "
      "LLAMA_BATCH_ LLAMA_SERVER_SLOTS_ LLAMA_CHAT_TEMPLATE_KWARGS LLAMA_OFFLINE LLAMA_TRACE HF_HOME "
      "HF_HUB_CACHE "
      // Devices and their drivers
      "CUDA_VISIBLE_DEVICES CUDA_DEVICE_ CUDA_CACHE_ CUDA_MODULE_ CUDA_LAUNCH_BLOCKING "
      "CUDA_SCALE_LAUNCH_QUEUES "
      "CUDA_MPS_ CUBLAS_ NCCL_ NVIDIA_VISIBLE_DEVICES NVIDIA_DRIVER_CAPABILITIES "
      "HIP_ ROCR_ ROCM_ ROCBLAS_ HSA_ GPU_MAX_ GPU_DEVICE_ORDINAL AMD_VULKAN_ICD RADV_ VK_ICD_FILENAMES "
      "VK_DRIVER_FILES VK_LOADER_ MESA_ LP_NUM_THREADS ONEAPI_ SYCL_ ZE_ ZES_ MUSA_VISIBLE_DEVICES "
      "ASCEND_RT_VISIBLE_DEVICES "
      // Threads, memory and libraries
      "OMP_ GOMP_ KMP_ MKL_ OPENBLAS_ BLIS_ MALLOC_ GLIBC_TUNABLES LD_LIBRARY_PATH LD_PRELOAD",
      ' ');
  return !is_secret_name(name) && std::ranges::any_of(k_names, [&](const std::string& it) {
    return it.ends_with('_') ? name.starts_with(it) : name == it;
  });
}

}  // namespace bracket
