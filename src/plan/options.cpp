
#include "plan/options.hpp"

namespace bracket {

std::vector<Option> all_options(const CheckList& checks) {
  using namespace option;
  // clang-format off
  std::vector<Option> options = {
      k_checks, k_case, k_prompt_tokens, k_generated_tokens, k_depths, k_repetitions, k_corpus, k_scenarios,
      k_no_think, k_extra_body, k_accept, k_llama_swap, k_models_preset, k_only, k_except, k_budget, k_seed,
      k_new_llama_swap, k_new_like_old, k_repo, k_cmake_args, k_build_command, k_backend,
      k_brackets, k_margin, k_cooldown, k_interleave, k_rank, k_output, k_verbose, k_out, k_results, k_keep,
      k_quiet, k_skip_unchanged, k_before, k_after, k_hook, k_webhook, k_lock, k_no_lock, k_lock_wait,
      k_timeout, k_load_timeout, k_prefill_timeout, k_api_key, k_api_key_file, k_ca_file, k_insecure, k_quick};
  // clang-format on
  for (const Check* check : checks.in_report_order()) {
    const auto place = check->options_follow.empty()
                           ? std::ranges::find(options, k_accept.key, &Option::key)
                           : std::ranges::find(options, check->options_follow, &Option::key) + 1;
    options.insert(place, check->options.begin(), check->options.end());
  }
  return options;
}

}  // namespace bracket
