#pragma once

#include "harness/exchange.hpp"
#include "llama/client/streams.hpp"

namespace bracket {

// Many streamed requests at once to one arm, each reported as it ends. The caller diagnoses the server once
// they are over.
class ArmStreams : private Streams {
 public:
  ArmStreams(Arm& arm, Phase phase, bool may_sweep)
      : Streams(arm.endpoint(), may_sweep), m_arm(arm), m_phase(phase) {
    wake(arm);
  }

  using Streams::cancel, Streams::has_swept, Streams::last_heard_s, Streams::open_count;

  // Reading a reply's text costs several times what timing it does, so only a few are read.
  int open(const StreamRequest& request) {
    constexpr int k_first_read = 8;
    constexpr int k_then_one_in = 256;
    const int number = m_opened++;
    if ((number >= k_first_read && number % k_then_one_in != 0) ||
        !request.path.ends_with("/chat/completions"))
      return Streams::open(request);
    const int id = Streams::open(request, ReplyDetail::text);
    m_read[id] = {.max_tokens = request.max_tokens,
                  .ignore_eos = contains(request.body, R"("ignore_eos":true)"),
                  .body = request.body};
    return id;
  }

  std::vector<StreamEnd> wait(double until_s) {
    std::vector<StreamEnd> ends = Streams::wait(until_s);
    for (const StreamEnd& end : ends) {
      const auto read = m_read.extract(end.id);
      report_exchange(m_arm, {.phase = m_phase,
                              .transport = end.is_our_fault ? Transport::abandoned : end.reply.transport,
                              .error = end.reply.error,
                              .reply = &end.reply,
                              .excused = Excused::until_all_have_ended,
                              .status = end.reply.status,
                              .request = read ? &read.mapped() : nullptr,
                              .is_alone = false});
    }
    return ends;
  }

 private:
  Arm& m_arm;
  Phase m_phase;
  int m_opened = 0;
  std::map<int, ChatRequest> m_read;  // by stream
};

}  // namespace bracket
