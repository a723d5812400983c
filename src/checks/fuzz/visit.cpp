#include "checks/fuzz/visit.hpp"

#include "harness/exchange.hpp"
#include "harness/wire/stream_rules.hpp"
#include "llama/client/sse.hpp"
#include "llama/requests/prompt.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket::fuzz {
namespace {

constexpr std::size_t k_longest_value = 8000;

bool holds_chat(const Json& body) {
  return body.contains("messages") || body.contains("input");
}

// The model's words are then in no chat format, and a strict parser may refuse them.
bool steers_chat(const Json& body) {
  return holds_chat(body) && (!member(body, "logit_bias").empty() || member(body, "ignore_eos") == true);
}

std::string failure_in(const Answer& answer) {
  const int status = answer.shape.status;
  return fmt::format("{}: {}", status == 200 ? "an error inside a 200" : fmt::format("HTTP {}", status),
                     shorten(answer.shape.error_text, 160));
}

}  // namespace

std::vector<int> tokens_in(const Json& reply) {
  std::vector<int> tokens;
  for (const Json& it : member(reply, "tokens")) {
    if (it.is_number_integer()) tokens.push_back(it);
  }
  return tokens;
}

std::vector<Json> Answer::documents() const {
  std::vector<Json> all;
  const auto add = [&](std::string_view text) {
    const Json document = parse_json(text).value_or(Json());
    for (const Json& it : document.is_array() ? document : Json::array({document})) all.push_back(it);
  };
  is_event_stream(body) ? void(SseParser().feed(body, [&](const SseEvent& it) { add(it.data); })) : add(body);
  return all;
}

Answer Answer::choice(int index) const {
  const auto is_wanted = [&](const Json& it) { return member(it, "index") == index; };
  std::string stream;
  for (Json document : documents()) {
    if (document.contains("choices")) document["choices"] = filtered(document["choices"], is_wanted);
    if (document.contains("choices") || is_wanted(document)) stream += "data: " + to_text(document) + "\n\n";
  }
  return {read_wire(200, stream), stream, true};
}

Visit::Visit(Arm& its_arm, ServerFacts& its_facts, const ScriptPlayer* its_player, double patience_s)
    : arm(its_arm), facts(its_facts), player(its_player), m_patience_s(patience_s) {}

void Visit::begin(std::vector<Script> own_scripts) {
  scripts = std::move(own_scripts);
  speech.clear();
  m_seen.clear();
  ++facts.visits;
}

HttpRequest Visit::prepare(const Request& request) const {
  Json body = request.body;
  if (holds_chat(body) && !arm.endpoint().extra_body.empty()) {
    body = parse_json(arm.endpoint().extra_body).value_or(Json::object());
    body.update(request.body, /*merge_objects=*/true);
  }
  const std::string text = body.is_null() ? "" : to_text(body);
  const double size_s = m_patience_s * static_cast<double>(text.size()) / 10'000;
  const double limit_s = request.hang_up_s.value_or(m_patience_s + size_s);
  return {request.path, text, {limit_s, limit_s}};
}

void Visit::judge_framing(const Answer& answer, const Request& request, const std::string& body) {
  const bool is_stream = is_event_stream(answer.body);
  Strings faults = is_stream ? stream_faults(answer.body, body) : Strings();
  if (member(request.body, "stream") == true && answer.shape.status != 404)
    note(law_name(Law::framing), true);
  if (answer.is_malformed) faults.emplace_back("not-json");
  if (is_stream && (answer.body.starts_with("error:") || contains(answer.body, "\nerror:")))
    faults.emplace_back("error-line");
  if (is_stream && answer.is_ok && !answer.has_ended() && has_one_reply(request.body))
    faults.emplace_back("no-ending");
  for (const auto& fault : faults)
    note(law_name(Law::framing, fault), false, "a reply that an SDK can read",
         stream_fault_text(fault).empty() ? shorten(answer.body, 160) : stream_fault_text(fault));
}

Answer Visit::judge(const Request& request, const std::string& body, Fetched fetched) {
  const HttpResult& result = fetched.result;
  const double hang_up_s = request.hang_up_s.value_or(0);
  m_sent.push_back({{request.path, body, hang_up_s}, fetched.body});
  WireReader reader(result.status, WireDetail::without_shape);
  reader.feed(fetched.body);
  Answer answer{reader.finish(), std::move(fetched.body)};
  if (request.hang_up_s && result.transport == Transport::silent) return answer;
  if (result.transport != Transport::complete) {
    diagnose(arm, result.transport, result.error, arm.case_log_offset);
    if (arm.is_up()) note(law_name(Law::no_error), false, "a whole reply", result.error);
    return answer;
  }
  answer.is_ok = !answer.is_refusal && !answer.is_malformed;
  judge_framing(answer, request, body);
  // Inside a stream, the status is in the error itself.
  const bool is_clients_fault = result.status == 200 ? contains(answer.shape.error_type, "request") ||
                                                           contains(answer.shape.error_type, "context")
                                                     : result.status < 500 || result.status == 501;
  if (answer.is_refusal && is_clients_fault) {
    note(law_name(Law::accepted), false, "HTTP 200", failure_in(answer));
  } else if (!answer.is_refusal || !steers_chat(request.body)) {
    note(law_name(Law::no_error), !answer.is_refusal, "HTTP 200",
         answer.is_refusal ? failure_in(answer) : "");
  }
  return answer;
}

Answer Visit::send(const Request& request) {
  return std::move(send_at_once({request}).front());
}

std::vector<Answer> Visit::send_at_once(const std::vector<Request>& requests) {
  if (!arm.is_up()) return std::vector<Answer>(requests.size());
  const auto prepared = mapped(requests, [&](const Request& it) { return prepare(it); });
  auto fetched = Client{arm, Phase::test_case, Excused::everything}.fetch_at_once(prepared);
  std::vector<Answer> answers;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    answers.push_back(judge(requests[i], prepared[i].body, std::move(fetched[i])));
    m_sent.back().request.is_beside_next = i + 1 < requests.size();
  }
  return answers;
}

Json Visit::ask(const std::string& path, const Json& body) {
  if (!arm.is_up()) return nullptr;
  const HttpRequest request = prepare({path, body});
  const Fetched fetched = Client{arm, Phase::sizing, Excused::everything}.fetch_at_once({request}).front();
  if (fetched.result.transport != Transport::complete) judge({path, body}, request.body, fetched);
  return fetched.ok() ? parse_json(fetched.body).value_or(Json()) : Json();
}

const std::vector<int>& Visit::prose() {
  constexpr std::size_t k_prose_bytes = 16'000;
  if (facts.prose.empty())
    facts.prose =
        tokens_in(ask("/tokenize", {{"content", PromptText({1, "fuzz"}, "").with_body(k_prose_bytes)}}));
  return facts.prose;
}

void Visit::note(const std::string& law, bool holds, std::string_view expected, std::string_view received,
                 std::string_view basis) {
  Observed& known = find_or_add(m_seen, {law}, [&](const Observed& it) { return it.law == law; });
  if (!known.holds) return;
  known = {law,
           holds,
           shorten(expected, k_longest_value),
           shorten(received, k_longest_value),
           std::string(basis),
           {},
           m_sent.size(),
           holds ? "" : speech};
}

bool Visit::expect_equal(const std::string& law, std::string_view expected, std::string_view received) {
  note(law, expected == received, expected, received);
  return expected == received;
}

void Visit::note_scores(std::string_view tokens, std::vector<double> scores) {
  m_seen.push_back(
      {law_name(Law::natural), true, "", std::string(tokens), "", std::move(scores), m_sent.size()});
}

void Visit::keep_broken() {
  std::erase_if(m_seen, [](const Observed& it) { return it.holds; });
}

Seen Visit::finish() {
  if (arm.has_crashed()) m_seen.clear();
  // What a side refuses, the other may fail in any way but by going down or breaking the format.
  if (const Observed* error = observed(m_seen, law_name(Law::no_error)); error != nullptr && error->holds) {
    if (observed(m_seen, law_name(Law::accepted)) != nullptr)
      std::erase_if(m_seen, [](const Observed& it) { return it.law == law_name(Law::no_error); });
    else
      note(law_name(Law::accepted), true);
  }
  note(law_name(Law::alive), !arm.has_crashed(), "the server stays up",
       arm.has_crashed() ? "it " + arm.detail : "");
  return m_seen;
}

Sent Visit::evidence(const Observed& shown) const {
  if (m_sent.empty()) return {};
  const std::size_t last = std::clamp<std::size_t>(shown.requests, 1, m_sent.size()) - 1;
  Sent sent{m_sent[last].request.path, {m_sent[last].request.body, m_sent[last].reply}};
  for (std::size_t i = 0; i < last; ++i) sent.earlier.push_back(m_sent[i].request);
  return sent;
}

}  // namespace bracket::fuzz
