#pragma once

#include "check/exchange.hpp"
#include "client/streams.hpp"

namespace bracket {

// Many streamed requests at once to one arm, each reported as it ends. Among so many, one failure proves
// nothing, so the caller diagnoses the server once they are over.
class ArmStreams : private Streams {
 public:
  ArmStreams(Arm& arm, Phase phase, bool may_sweep)
      : Streams(arm.endpoint(), may_sweep), m_arm(arm), m_phase(phase) {}

  using Streams::cancel, Streams::has_swept, Streams::last_heard_s, Streams::open, Streams::open_count;

  std::vector<StreamEnd> wait(double until_s) {
    std::vector<StreamEnd> ends = Streams::wait(until_s);
    for (const StreamEnd& end : ends)
      report_exchange(m_arm,
                      {m_phase, end.reply.transport, end.reply.error, &end.reply, 0, Excused::everything});
    return ends;
  }

 private:
  Arm& m_arm;
  Phase m_phase;
};

}  // namespace bracket
