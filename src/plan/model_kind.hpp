#pragma once

#include "plan/run_options.hpp"

namespace bracket {

// Leaves a chat model, or one for embeddings or reranking, the checks that suit it, and gives the latter the
// flag that its server needs. What it leaves out goes into `notes`. False when no check is left.
bool fit_checks_to_model(const CheckList& checks, Model& model, const ModelOptions& typed,
                         const RunOptions& options, const Environment& outer, Strings& notes);

}  // namespace bracket
