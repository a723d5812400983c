#include "checks/quality/scorer.hpp"

#include <cmath>
#include <numeric>

#include "base/json.hpp"
#include "harness/health/watch.hpp"
#include "llama/client/sse.hpp"

namespace bracket {
namespace {

constexpr double k_lowest_logprob = -40;  // a server gives the lowest float where its softmax has underflowed
constexpr std::size_t k_most_stored = 40;
constexpr double k_stored_share = 0.995;
constexpr int k_listed_tokens = 100;
constexpr std::size_t k_probe_tokens = 6;
constexpr int k_control_batch = 16;
constexpr int k_most_tries = 3;
constexpr const char* k_never_written = "\x01\x02\x03";

double logprob_of(const Json& entry) {
  const auto logprob = number_at(entry, "logprob");
  if (!logprob) throw ScoringError("its probabilities are not numbers", true);
  return std::max(*logprob, k_lowest_logprob);
}

// ik_llama.cpp counts the unlisted tokens twice in its softmax, which lowers all by log(1 + their share).
Prediction prediction_of(const Json& entry, bool counts_rest_twice) {
  const Json& top = member(entry, "top_logprobs");
  double listed = 0;
  for (const Json& it : top) listed += std::exp(logprob_of(it));
  const double correction = counts_rest_twice ? std::log(2 / (1 + listed)) : 0;
  const auto stored = [&](const Json& it) {
    return static_cast<int>(std::lround((logprob_of(it) + correction) / k_logprob_step));
  };
  Prediction prediction{.logprob = stored(entry), .top_piece = string_at(top[0], "token")};
  double share = 0;
  for (std::size_t i = 0; i < std::min(top.size(), k_most_stored) && share < k_stored_share; ++i) {
    prediction.top_tokens.push_back(count_at(top[i], "id").value_or(-1));
    share += probability_of(prediction.top_logprobs.emplace_back(stored(top[i])));
  }
  return prediction;
}

// The events of /v1/completions, in the shape of one reply of /completion.
Json joined_events(std::string_view stream) {
  Json reply = {{"completion_probabilities", Json::array()}};
  SseParser().feed(stream, [&](const SseEvent& event) {
    const Json part = parse_json(event.data).value_or(Json());
    if (member(part, "timings").is_object()) reply["timings"] = part["timings"];
    for (const Json& choice : member(part, "choices")) {
      for (const Json& entry : member(member(choice, "logprobs"), "content"))
        reply["completion_probabilities"].push_back(entry);
    }
  });
  return reply;
}

std::string forcing_grammar(const std::vector<int>& tokens) {
  return "root ::= " + join(mapped(tokens, [](int it) { return fmt::format("<[{}]>", it); }), " ");
}

}  // namespace

Scorer::Scorer(Arm& arm, const TokenText& text, bool drafts)
    : m_arm(arm),
      m_text(text),
      m_method(arm.learned.get<Method>()),
      m_listed(k_listed_tokens),
      m_steps(drafts || m_method.forcing == Forcing::bias) {
  if (m_method.is_known) return;
  m_listed = 1;
  try {
    const auto plain = Client{arm, Phase::sizing}.tokenize("a", false);
    m_method.opening = Client{arm, Phase::sizing}.tokenize("a", true);
    m_method.opening.erase(
        std::search(m_method.opening.begin(), m_method.opening.end(), plain.begin(), plain.end()),
        m_method.opening.end());
  } catch (const ApiError& error) {
    throw ScoringError(error.what(), !arm.is_up());
  }
  const Passage probe = opening_passage();
  look_for_nan(prompt_for(probe.prefix_start, probe.places[0]));
  find_forcing(probe);
  m_steps |= m_method.forcing == Forcing::bias;
  check_probabilities(probe);
  m_method.is_known = true;
  arm.learned.edit<Method>() = m_method;
}

// The first words of a text, where the next is anyone's guess.
Passage Scorer::opening_passage() const {
  Passage passage;
  for (std::size_t place = 1; place < m_text.pieces.size() && passage.places.size() < k_probe_tokens;
       ++place) {
    if (!m_text.pieces[place].empty()) passage.places.push_back(static_cast<int>(place));
  }
  passage.prefix_start = passage.places.at(0) - 1;
  std::erase_if(passage.places, [&](int place) { return place > passage.prefix_start + k_short_prefix; });
  return passage;
}

// A grammar aborts a server whose logits are NaN, so one token is first left free.
void Scorer::look_for_nan(std::vector<int> prompt) {
  ask({std::move(prompt)}, true);
}

// Builds before b7329 refuse the grammar. ik_llama.cpp's /completion leaves out the forced token's
// probability.
void Scorer::find_forcing(const Passage& probe) {
  std::string obstacle;
  for (const Forcing forcing : {Forcing::grammar, Forcing::bias}) {
    // NaN can begin at any token, and a bias survives that.
    if (forcing == Forcing::grammar && m_arm.side->url) continue;
    for (const char* path : {"/completion", "/v1/completions"}) {
      m_method.path = path;
      m_method.forcing = forcing;
      const Answer answer =
          ask({prompt_for(probe.prefix_start, probe.places[0]), {token_at(probe.places[0])}}, true);
      if (!answer.predictions.empty()) return;
      if (m_method.path != "/completion") continue;
      obstacle = answer.refusal.empty()
                     ? "it does not give the probabilities (n_probs) of a text that it is made to follow"
                     : "/completion answers " + answer.refusal;
    }
  }
  throw ScoringError(obstacle, false);
}

// A sound server's probabilities depend neither on the forcing nor on how many it lists.
void Scorer::check_probabilities(const Passage& probe) {
  m_listed = 1;
  const auto alone = follow(probe, false);
  m_listed = k_most_stored;
  const auto among_many = follow(probe, false);
  m_listed = k_listed_tokens;
  if (std::ranges::all_of(among_many, [](const Prediction& it) { return it.logprob == 0; })) {
    // Such a server keeps a bias until it is sent another list.
    ask({prompt_for(probe.prefix_start, probe.places[0])}, true);
    throw ScoringError("it gives the probabilities after forcing, and not the model's own", false);
  }
  double drop = 0;
  double drop_if_counted_twice = 0;
  for (std::size_t i = 0; i < alone.size(); ++i) {
    const auto shares = mapped(among_many[i].top_logprobs, probability_of);
    const double top = 2 * shares[0] / (1 + std::accumulate(shares.begin(), shares.end(), 0.0));
    drop += std::log(shares[0] / probability_of(alone[i].top_logprobs[0]));
    drop_if_counted_twice += std::log(shares[0] * (2 - top) / top);
  }
  m_method.counts_rest_twice = drop > std::max(drop_if_counted_twice / 2, 10 * k_logprob_step);
}

Scorer::Answer Scorer::ask(const Request& request, bool is_probe) {
  const auto length = std::max(static_cast<int>(request.forced.size()), 1);
  const bool is_forced = !request.forced.empty();
  // Unstreamed, ik_llama.cpp fails whenever a listed token is part of a character.
  const bool is_streamed = m_method.path != "/completion";
  // The server's own flags would fill in what is left out, and an empty list of stop strings too.
  Json body = {
      {"prompt", request.prompt},
      {"n_predict", length},
      {"n_probs", m_listed},
      {"temperature", 0},
      {"stream", is_streamed},
      {"cache_prompt", request.continues},
      {"stop", Json::array({k_never_written})},
      {"grammar", is_forced && m_method.forcing == Forcing::grammar ? forcing_grammar(request.forced) : ""},
      {"logit_bias", Json::array()}};
  if (is_forced && m_method.forcing == Forcing::bias) body["logit_bias"].push_back({request.forced[0], 1000});
  // What other slots hold moves a prompt within a unified KV cache, and with that its rounding. At a URL the
  // slot may have gone to somebody else.
  if (m_slot && (request.continues || m_arm.server->is_launched())) body["id_slot"] = *m_slot;
  const auto tokens = static_cast<int>(request.prompt.size());
  const double limit_s =
      prefill_limit_s(m_arm, tokens) + m_arm.limits.silence_s + 10 * m_arm.pace.decode(length, tokens);
  const std::string text = body_for(m_arm, std::move(body));
  Fetched fetched;
  for (int tries = 0;
       tries == 0 || (tries < k_most_tries && is_forced && has_broken(fetched.result) && m_arm.is_up());
       ++tries) {
    fetched = Client{m_arm}.fetch(m_method.path, text, limit_s);
    if (is_probe && has_broken(fetched.result)) excuse_last_error(m_arm);
  }
  if (m_exchange.request.empty() || !fetched.ok() || !is_forced) m_exchange = {text, fetched.body};
  if (!m_arm.is_up()) throw ScoringError("the server " + m_arm.detail, true);
  if (has_broken(fetched.result) && !is_probe)
    throw ScoringError(m_method.path + " answers " + failure_text(fetched), true);
  if (!fetched.ok()) return {failure_text(fetched)};

  const Json reply = is_streamed ? joined_events(fetched.body) : parse_json(fetched.body).value_or(Json());
  const Json& timings = member(reply, "timings");
  m_slot = count_at(reply, "id_slot");
  Answer answer{.tokens_read = count_at(timings, "prompt_n").value_or(0),
                .was_drafted = count_at(timings, "draft_n") > 0};
  for (const Json& entry : member(reply, "completion_probabilities")) {
    const std::size_t done = answer.predictions.size();
    const Json& top = member(entry, "top_logprobs");
    if (std::cmp_equal(done, length) || !top.is_array() || top.empty()) break;
    Prediction prediction = prediction_of(entry, m_method.counts_rest_twice);
    if (is_forced && count_at(entry, "id") != request.forced[done]) break;
    answer.predictions.push_back(std::move(prediction));
  }
  return answer;
}

std::vector<int> Scorer::prompt_for(int prefix_start, int place) const {
  std::vector<int> prompt = m_method.opening;
  prompt.insert(prompt.end(), m_text.tokens.begin() + prefix_start, m_text.tokens.begin() + place);
  return prompt;
}

// Each request forces a run of neighbouring places, and what lies between runs joins the prompt.
std::vector<Prediction> Scorer::follow(const Passage& passage, bool continues) {
  const auto& places = passage.places;
  std::vector<Prediction> predictions;
  int rereadings = 0;
  m_exchange = {};
  while (predictions.size() < places.size()) {
    const std::size_t first = predictions.size();
    Request request{prompt_for(passage.prefix_start, places[first]), {}, continues || first > 0};
    for (std::size_t i = first;
         i == first || (!m_steps && i < places.size() && places[i] == places[i - 1] + 1); ++i)
      request.forced.push_back(token_at(places[i]));
    const Answer answer = ask(request);
    if (!answer.refusal.empty()) throw ScoringError(m_method.path + " answers " + answer.refusal, true);
    // Drafted tokens come without probabilities, and nothing is drafted for a reply of one token.
    if (answer.was_drafted && !std::exchange(m_steps, true)) return follow(passage, false);
    if (answer.predictions.empty())
      throw ScoringError("it does not keep to the tokens that it is forced to write", true);
    append(predictions, answer.predictions);
    rereadings += first > 0 && answer.tokens_read > 4 * k_short_prefix ? 1 : 0;
    m_forgets |= rereadings > 2;
    if (m_forgets && places[0] - passage.prefix_start > k_short_prefix) return {};
  }
  m_last = passage;
  return predictions;
}

std::vector<Prediction> Scorer::score(const Passage& passage) {
  if (!passage.is_long()) return follow(passage, false);
  if (m_forgets) return {};
  if (!m_last || !m_last->is_long() || m_last->places[0] >= passage.places[0])
    look_for_nan(prompt_for(passage.prefix_start, passage.places[0] - 1));
  return follow(passage, true);
}

std::vector<Prediction> Scorer::score_behind_cache(const Passage& passage) {
  // As `look_for_nan` does.
  ask({prompt_for(passage.prefix_start, passage.places[0] - 1), {}, true}, true);
  return follow(passage, true);
}

std::vector<Prediction> Scorer::score_briefly(const Passage& passage) {
  m_listed = k_most_stored / 4;
  return follow(passage, false);
}

// The cache lets us choose the batches, as -ub would, without another launch.
std::vector<Prediction> Scorer::score_as_control(const Passage& passage) {
  bool continues = false;
  for (int place = passage.prefix_start + 1; place < passage.places[0]; place += k_control_batch)
    ask({prompt_for(passage.prefix_start, place),
         {token_at(passage.places[0])},
         std::exchange(continues, true)});
  return follow(passage, continues);
}

}  // namespace bracket
