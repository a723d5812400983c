#pragma once

#include "base/json.hpp"
#include "checks/fuzz/laws.hpp"
#include "harness/evidence.hpp"
#include "harness/scripted/player.hpp"
#include "harness/wire/other_apis.hpp"
#include "harness/wire/reply.hpp"
#include "llama/gguf/header.hpp"

namespace bracket::fuzz {

struct Answer : WireReply {
  std::string body;
  bool is_ok = false;  // whole, and no refusal

  Json json() const { return parse_json(body).value_or(Json()); }
  // The events of a stream, or else the one document; each of a list of them.
  std::vector<Json> documents() const;
  // Of several choices or prompts, the reply to one, as if it had come alone.
  Answer choice(int index) const;
};

std::vector<int> tokens_in(const Json& reply);

// What cases need to know of a server, and find out once.
struct ServerFacts {
  ServerFacts(const CheckContext& /*context*/, const Arm& /*arm*/) {}

  std::map<std::string, std::pair<std::string, int>>
      openings;                                 // by request: the prompt's end, and its tokens
  std::map<std::string, std::string> controls;  // by request: how it is answered
  std::vector<int> prose;                       // see Visit::prose()
  bool fences_json = false;
  std::optional<MemoryKind> memory;
  std::uint64_t visits = 0;
};

// One case on one server. It holds every reply to the laws that all must keep, and notes the case's own.
class Visit {
 public:
  // `player` is given on the scripted model. A server that is silent for `patience_s` is hung.
  Visit(Arm& arm, ServerFacts& facts, const ScriptPlayer* player, double patience_s);

  Answer send(const Request& request);
  Answer post(const std::string& path, Json body) { return send({path, std::move(body)}); }
  // They leave in this order, a moment apart.
  std::vector<Answer> send_at_once(const std::vector<Request>& requests);
  // For what a case needs to know. It is not a part of the case, and is held to no law. Null when it fails.
  Json ask(const std::string& path, const Json& body = nullptr);

  // Some thousand tokens of ordinary text. Empty when the server cannot tokenize.
  const std::vector<int>& prose();
  // The scripted model's token for a letter or a marker.
  int token_of(std::string_view text) const { return player->model().cut(text, Cut::bytes)[0]; }

  // The first breach stands.
  void note(const std::string& law, bool holds, std::string_view expected = "",
            std::string_view received = "", std::string_view basis = "");
  bool expect_equal(const std::string& law, std::string_view expected, std::string_view received);
  void note_value(Law law, std::string_view value) { note(law_name(law), true, "", value); }
  void note_scores(std::string_view tokens, std::vector<double> scores);
  // Forgets which laws have held. What follows a token that a grammar has vetoed is noise, and vouches for
  // none.
  void keep_broken();
  // Around requests that are not to be judged.
  Seen set_aside() { return std::exchange(m_seen, {}); }
  void put_back(Seen seen) { m_seen = std::move(seen); }

  // Begins the next case of a chain.
  void begin(std::vector<Script> own_scripts);
  Seen finish();
  void forget_requests() { m_sent.clear(); }
  std::vector<EarlierRequest> requests() const { return mapped(m_sent, &Kept::request); }
  // The requests up to that one, with its reply.
  Sent evidence(const Observed& shown) const;

  Arm& arm;
  ServerFacts& facts;
  const ScriptPlayer* const player;
  std::vector<Script> scripts;  // for the case's speeches
  std::string speech;           // that the next requests ask for

 private:
  struct Kept {
    EarlierRequest request;
    std::string reply;
  };
  HttpRequest prepare(const Request& request) const;
  Answer judge(const Request& request, const std::string& body, Fetched fetched);
  void judge_framing(const Answer& answer, const Request& request, const std::string& body);

  double m_patience_s;
  Seen m_seen;
  std::vector<Kept> m_sent;
};

}  // namespace bracket::fuzz
