#pragma once

#include <string>

#include "base/names.hpp"

namespace bracket {

BRACKET_NAMED_ENUM(Severity, error, warning, info);

// Scripts read them as `code`.
BRACKET_NAMED_ENUM(FindingCode, launch_failed, server_died, request_failed, not_stopped, interrupted, resumed,
                   after_failed, generator_behind, level_too_short, unavailable, library_path, same_build,
                   build_changed, model_changed, setting_changed, rendering_changed, command_adjusted,
                   not_relaunched, cache_hit, truncated, cut_short, depth_missed, unusable_reply,
                   clock_mismatch, workload_fitted, context_too_small, decode_not_gated, accept_unused,
                   no_drafts, looping, remembered, forced_length, tasks_missing, depth_changed,
                   acceptance_mismatch, acceptance_overstated, log_unread, speed_explained, roster_adjusted,
                   winner_flips, best_saved, undecided, arm_set_aside, stalls, offload_changed, crowded_out,
                   paging, gpu_busy, disturbed, disturbance_unseen, input_doubtful, started_at_second_try,
                   paused, interleaved, cpu_fallback, vram_held, flag_refused, fails_on_both, out_of_time);

// Something that the reader should know, and that is neither a case nor a figure.
struct Finding {
  Severity severity = Severity::info;
  FindingCode code = FindingCode::request_failed;
  std::string message;  // lines after the first are commands and paths, which are never wrapped
};

}  // namespace bracket
