#pragma once

#include "data/report.hpp"
#include "data/sample.hpp"
#include "llama/client/reply.hpp"

namespace bracket {

// From a timed request to a Sample, and from samples to rates.

// A warm-up asks for no longer a reply than this.
constexpr int k_warm_up_reply = 16;

// What was asked for, to hold the reply against.
struct Expectation {
  int prompt = 0;
  int generated = 0;
  int depth = 0;
  int template_tokens = 0;  // shared by all prompts, so harmless to reuse
  int context = 0;          // 0 when unknown
};

// Copies the reply's figures into a sample that has its workload and `sent_tokens`, and decides whether
// they may be used.
void judge_sample(Sample& sample, const Reply& reply, const Expectation& expected);

// Does `work`. A call that breaks in it spoils the sample, and perhaps the arm, but not the run.
void guard_sample(Sample& sample, const std::function<void()>& work);

// A model's valid samples by launch, but for the arms that were short of offload.
using SamplesByLaunch = std::vector<std::vector<const Sample*>>;
SamplesByLaunch usable_samples(const Run& run, const std::string& model);

// Times are turned over, so that higher is better for every metric.
std::optional<double> rate_of(const Sample& sample, Metric metric);

// A cell of such rates. It is gated only in a run that compares.
Cell sample_cell(const Run& run, const std::string& side, const Workload& workload, Metric metric,
                 bool gates);

// The valid samples of a workload over time.
Trace trace_of_samples(const Run& run, const std::string& model, const Workload& workload, Metric metric);

}  // namespace bracket
