#pragma once

#include "data/report.hpp"
#include "data/store/run_folder.hpp"
#include "harness/arm.hpp"
#include "llama/client/reply.hpp"
#include "llama/requests/chat.hpp"

// What it takes to repeat a failure: from the exchange to the run folder, and from there to a curl line.
namespace bracket {

constexpr const char* k_chat_path = "/v1/chat/completions";

// 0 for a URL.
std::size_t log_size(const Arm& arm);

struct EarlierRequest {
  std::string path;
  std::string body;
  double hang_up_s = 0;
  bool is_beside_next = false;
};

// A request and its reply, as they are kept in the run folder. An empty request is a GET.
struct Sent {
  std::string path = k_chat_path;
  SavedExchange exchange;
  Strings other_requests;  // the bodies of other requests that a failure needs: they go first, or `at_once`
  bool at_once = false;
  bool sends_key = true;
  bool is_always_kept = false;          // otherwise only of a try that fails, and of a first retry
  std::vector<EarlierRequest> earlier;  // in place of `other_requests`, for a sequence
};

// The request must have `keeps_raw_reply`.
Sent sent_chat(const Arm& arm, const ChatRequest& request, const Reply& reply);

Reproduction keep_evidence(RunFolder& folder, Arm& arm, const std::string& name, const Sent& sent);

// How the request at this place among the other requests is sent. The one that fails comes behind them.
Sending sending_of(const Reproduction& evidence, std::size_t place);

// The try as a case's failure, with a curl line where it has evidence.
CaseFailure failure_of(const Run& run, const Try& witness, const Problem& shown);

}  // namespace bracket
