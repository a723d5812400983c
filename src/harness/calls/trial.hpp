#pragma once

#include <string>

#include "harness/context.hpp"
#include "llama/client/reply.hpp"

namespace bracket {

// One try of one case on one arm, from its first request to its record.
class TrialRun {
 public:
  TrialRun(CheckContext& context, Arm& arm, const ToolCase& tool_case, Variant variant);

  Reply send(ChatRequest request);
  // Notes a call other than chat as the one to repeat, should the trial fail.
  void note_call(const std::string& path, const ChatRequest& request);

  void note_reply(const std::string& reply) { m_reply = reply; }

  // Records the trial, and keeps the last request and reply of one that failed. A server that the trial
  // brought down counts as its failure, and is started again.
  Outcome finish(Judgement judgement);

 private:
  CheckContext& m_context;
  Arm& m_arm;
  Trial m_trial;
  double m_start_s;
  std::string m_path;
  std::string m_request;
  std::string m_reply;
};

// Records that a case was not tried, and why.
void record_untested(CheckContext& context, int launch, const ToolCase& tool_case, const std::string& reason);

// Whether the side's own flags leave reasoning in the content.
bool keeps_reasoning_in_content(const Side& side);

}  // namespace bracket
