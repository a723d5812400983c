#include "command/environment.hpp"

#include <unistd.h>

#include <array>

#include "command/secrets.hpp"
#include "util/lists.hpp"

namespace bracket {

bool is_assignment(std::string_view word) {
  const auto end = word.find_first_not_of(k_name_letters);
  return end != std::string_view::npos && end > 0 && word[end] == '=' && (word[0] < '0' || word[0] > '9');
}

void assign(Environment& env, std::string_view assignment) {
  const auto equals = assignment.find('=');
  env[std::string(assignment.substr(0, equals))] = assignment.substr(equals + 1);
}

bool bears_on_server(const std::string& name) {
  constexpr std::array k_prefixes = {"LLAMA_", "GGML_", "CUDA_VISIBLE", "CUDA_DEVICE",     "HIP_VISIBLE",
                                     "ROCR_",  "HSA_",  "OMP_",         "LD_LIBRARY_PATH", "LD_PRELOAD"};
  return !name.starts_with("LLAMA_BRACKET_") && !is_secret_name(name) &&
         std::ranges::any_of(k_prefixes, [&](const char* it) { return name.starts_with(it); });
}

Environment current_environment() {
  Environment env;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (contains(*entry, "=")) assign(env, *entry);
  }
  return env;
}

std::string variable(const Environment& env, const std::string& name) {
  const auto found = env.find(name);
  return found == env.end() ? "" : found->second;
}

Strings assignments(const Environment& env) {
  return mapped(env, [](const auto& it) { return it.first + "=" + it.second; });
}

}  // namespace bracket
