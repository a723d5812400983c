#pragma once

#include "harness/check.hpp"
#include "judge/retries.hpp"

// Which cases must be tried again, and by which launches. It follows from the records alone.
namespace bracket {

// The cases, of every model, that only a candidate has failed at its first tries.
std::vector<CaseResult> find_suspects(const CheckList& checks, const Run& run);
std::vector<CaseResult> find_suspects(const CheckList& checks, const Run& run, const std::string& model);

// The launches that can try it: those of the model on which it failed.
Purpose purpose_for(const CheckList& checks, const Run& run, const CaseResult& suspect);

struct DueSuspects {
  Retry way = Retry::none;
  std::vector<CaseResult> cases;
};

// Those of `all` that such a launch of this side should try now. Tries alone come first, since a lead-in may
// spoil the server for them.
DueSuspects due_suspects(const CheckList& checks, const Run& run, const std::vector<CaseResult>& all,
                         const Launch& launch, bool has_time);

}  // namespace bracket
