#pragma once

#include "data/report.hpp"
#include "data/store/run_folder.hpp"
#include "harness/arm.hpp"

// What it takes to repeat a failure: from the exchange to the run folder, and from there to a curl line.
namespace bracket {

constexpr const char* k_chat_path = "/v1/chat/completions";

// 0 for a URL.
std::size_t log_size(const Arm& arm);

// `company` are the bodies of other requests that the failure needs. An empty request is a GET.
Reproduction keep_evidence(RunFolder& folder, Arm& arm, const std::string& name, const std::string& path,
                           const SavedExchange& exchange, const Strings& company = {});

void add_evidence(CaseFailure& failure, const Run& run, const Reproduction& evidence);

// A failure to add to a case, with a curl line where there is evidence.
CaseFailure failure_of(const Run& run, int launch, Variant variant, const Judgement& judgement,
                       const std::optional<Reproduction>& evidence);
CaseFailure failure_of(const Run& run, const Observation& seen, const std::string& expected,
                       const std::string& received);

}  // namespace bracket
