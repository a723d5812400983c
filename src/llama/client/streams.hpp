#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/arrivals.hpp"
#include "llama/client/endpoint.hpp"
#include "llama/client/reply.hpp"

namespace bracket {

// The time between sweeps, and so how far off a stall can read. First and last tokens are exact.
constexpr double k_sweep_ms = 50;
constexpr int k_fewest_swept = 4;

struct Transfer;

struct StreamRequest {
  std::string path;
  std::string body;
  int max_tokens = 0;  // bounds how much a sane server can have to say
};

struct StreamEnd {
  int id = 0;
  double opened_s = 0;
  Reply reply;                // with no text, unless that was wanted
  bool is_our_fault = false;  // this machine had no socket or port left
};

// Many streamed requests at once, on the calling thread. Times are those of now_s().
//
// Waking up for a token costs several times what reading it does. So while tokens come thick and fast, the
// streams that have had their first one are read in sweeps, and the kernel says when their bytes arrived. A
// first token, and a connection's end, always wake us at once.
class Streams {
 public:
  // Throws RunError.
  Streams(const Endpoint& endpoint, bool may_sweep);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  // Gives an id, which is small, and free again once its end has been handed out.
  int open(const StreamRequest& request, ReplyDetail wanted = ReplyDetail::times_and_counts);

  // Reads what has come, waiting for some until `until_s`, and gives the streams that have ended.
  std::vector<StreamEnd> wait(double until_s);

  // Ends the streams for which `reason` gives one. The next wait hands them out, as `how`.
  using Reason =
      std::function<std::optional<std::string>(double opened_s, std::optional<double> last_token_s)>;
  void cancel(Transport how, const Reason& reason);

  bool has_swept() const { return m_has_swept; }
  int open_count() const { return m_open; }
  // When the server last sent a token, or ended a reply, on any stream.
  double last_heard_s() const { return m_last_heard_s; }

 private:
  struct Stream;
  struct Network;

  void send(Stream& stream);
  // Whether any bytes had come.
  bool receive(Stream& stream);
  // False when the stream has ended with it.
  bool take(Stream& stream, const Transfer& transfer);
  void end(Stream& stream, Transport how, std::string error);
  void attend(int id);
  void sweep();
  void hold_off(bool holds);

  bool m_may_sweep;
  bool m_has_swept = false;
  std::unique_ptr<Network> m_network;
  std::string m_base_path;
  std::string m_headers;
  Fd m_arrivals = keep_arrivals_noted();
  double m_last_sweep_s = 0;
  bool m_holds_off = false;  // the next sweep comes by the clock, not with the next token
  std::vector<int> m_woken;
  std::vector<std::unique_ptr<Stream>> m_streams;  // by id
  std::vector<int> m_free;
  std::vector<StreamEnd> m_ended;
  std::vector<char> m_buffer;
  int m_open = 0;
  double m_last_heard_s = 0;
};

}  // namespace bracket
