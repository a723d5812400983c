#pragma once

#include "base/json_fwd.hpp"
#include "harness/arm.hpp"
#include "harness/evidence.hpp"
#include "llama/client/reply.hpp"

namespace bracket {

// The one path to a server. Every request goes through a Client or through ArmStreams, and so ends in
// report_exchange. A rule that should hold for every exchange belongs there.

// Which failures the caller expects, so that they do not count against the server. `silence` is a time-out.
// Among many at once, one failure proves nothing, so the caller diagnoses the server when all have ended.
enum class Excused { nothing, silence, until_all_have_ended, everything };

// One request, and how it ended.
struct Exchange {
  Phase phase = Phase::test_case;
  Transport transport = Transport::complete;
  std::string_view error;        // empty when nothing went wrong
  const Reply* reply = nullptr;  // of a completion
  std::size_t log_offset = 0;    // the server's log before this is not about it
  Excused excused = Excused::nothing;
  int status = 0;
  const ChatRequest* request = nullptr;  // of a completion whose text was read
  bool is_alone = true;                  // no other request of ours was open beside it
  bool was_paused = false;               // we were, so its times mean nothing
  std::string_view path = k_chat_path;
};

// Looks at the exchange's health, and if it has failed, calls `diagnose`.
void report_exchange(Arm& arm, const Exchange& exchange);

// Finds out whether a failed request means that the server has died or hung, or that the run is interrupted.
// If so, the arm is no longer up. Whoever sends many requests at once calls it when all have ended.
void diagnose(Arm& arm, Transport transport, std::string_view error, std::size_t log_offset);

// Waits up to `limit_s` for the server's process to end. If it has, the arm is no longer up.
bool notice_death(Arm& arm, double limit_s, std::size_t log_offset = 0);

// Whether the failure is the server's own, as against its refusal of the request.
bool is_server_error(Transport transport, int status);

// The same of a fetch, where 501 only says that the server was started without some feature.
bool has_broken(const HttpResult& result);

// A request whose client will hang up. The times count from when the first of its company is sent.
struct AbandonedRequest {
  ChatRequest request;
  double sent_s = 0;
  double closed_s = 0;
};

// Sends requests to one arm: Client{arm, Phase::timed}.chat(request, 1024).
struct Client {
  Arm& arm;
  Phase phase = Phase::test_case;
  Excused excused = Excused::nothing;

  // A failure is part of the reply. The time limits follow from `prompt_tokens`, which may be rough.
  Reply chat(const ChatRequest& request, int prompt_tokens) const;
  Reply chat(const ChatRequest& request, const Timeouts& timeouts) const;
  std::vector<Reply> chat_at_once(const std::vector<ChatRequest>& requests, const Timeouts& timeouts) const;
  // Any path; a GET when the body is empty. An HTTP error is the caller's to judge.
  Fetched fetch(const std::string& path, const std::string& body, double limit_s) const;

  // Each leaves a moment after the one before, and has just its own time limits. The replies are not read.
  std::vector<Fetched> fetch_at_once(const std::vector<HttpRequest>& requests) const;
  // Any request, whose reply goes to `reader` as it arrives. Nothing of that reply reaches the run's records.
  HttpResult send(HttpRequest request, const BodyReader& reader) const;
  // Whether every one was still open when its time came to hang up.
  bool abandon(const std::vector<AbandonedRequest>& requests) const;

  // A POST of JSON, with the name of the model added where the server may hold several.
  Fetched post(const std::string& path, Json body, double limit_s) const;

  // These throw ApiError. Outside a case, a server's error is first counted and tried again.
  Props props(double limit_s) const;
  Strings models() const;
  // The prompt that the server's chat template makes of the request.
  std::string apply_template(const ChatRequest& request) const;
  // Markers in the text become their own tokens. `as_prompt` adds BOS where the model wants it.
  std::vector<int> tokenize(std::string text, bool as_prompt) const;
};

// A running server may have unloaded its model since we last heard from it. This has it load the model again,
// so that no request waits for that. A Client does it by itself.
void wake(Arm& arm);

// The body that Client::post sends.
std::string body_for(const Arm& arm, Json body);

// For `Timeouts::activity`. A limit that the user has set for a first token stands. The log is no sign of
// work while we keep sending requests, since a hung server logs those too.
std::function<Activity(bool has_begun)> activity_of(const Arm& arm, bool trusts_log);

// The longest wait for a first token.
double prefill_limit_s(const Arm& arm, int prompt_tokens);

// The limit for a call that does no inference, such as tokenizing so many bytes.
double quick_call_limit_s(const Arm& arm, std::size_t bytes = 0);

}  // namespace bracket
