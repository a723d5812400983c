#pragma once

#include "client/reply.hpp"
#include "model/records.hpp"

namespace bracket {

// What was sent, to hold the reply against.
struct Expectation {
  int template_tokens = 0;  // shared by all prompts, so harmless to reuse
  int context = 0;          // 0 when unknown
};

// Copies the reply's figures into a sample that has its workload and `sent_tokens`, and decides whether
// they may be used.
void judge_sample(Sample& sample, const Reply& reply, const Expectation& expected);

}  // namespace bracket
