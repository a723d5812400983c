// A conversation goes through some steps. The server must then answer as it does with no cache, and must not
// read again what it has.
#include "checks/fuzz/clients.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/gguf/family_model.hpp"
#include "llama/requests/prompt.hpp"
#include "stats/statistics.hpp"

namespace bracket::fuzz {
namespace {

BRACKET_NAMED_ENUM(Step, nothing, extend, new_ending, edit_middle, edit_start, shorten, repeat, other_prompt,
                   other_uncached, other_adapter, only_prompt, other_slot, two_choices, beside_another,
                   many_others, long_reply, hang_up_decoding, hang_up_reading, hang_up_queued,
                   save_and_restore, move_to_other_slot, restore_erased, erase);

using Tokens = std::vector<int>;
// By token, for the likeliest next ones.
using LogProbs = std::map<int, double>;

constexpr int k_few = 12;
constexpr std::size_t k_prose_bytes = 16'000;

Tokens tokens_in(const Json& reply) {
  Tokens tokens;
  for (const Json& it : member(reply, "tokens")) {
    if (it.is_number_integer()) tokens.push_back(it);
  }
  return tokens;
}

// The mean difference, over the tokens that both list.
double distance(const LogProbs& one, const LogProbs& other) {
  std::vector<double> gaps;
  for (const auto& [token, value] : one) {
    if (other.contains(token)) gaps.push_back(std::abs(value - other.at(token)));
  }
  return 2 * gaps.size() < one.size() ? HUGE_VAL : mean(gaps);
}

LogProbs odds_in(const Answer& answer) {
  const auto choices = answer.documents();
  const Json steps = choices.empty() ? Json() : member(choices.back(), "completion_probabilities");
  LogProbs odds;
  for (const Json& it : steps.is_array() && !steps.empty() ? member(steps[0], "top_logprobs") : Json()) {
    if (const auto value = number_at(it, "logprob"); value > -80)
      odds[count_at(it, "id").value_or(0)] = *value;
  }
  return odds;
}

bool has_quantized_cache(const Arm& arm) {
  const Strings& args = arm.side->command.args;
  return contains(flag_value(args, {"-ctk", "--cache-type-k"}).value_or("") +
                      flag_value(args, {"-ctv", "--cache-type-v"}).value_or(""),
                  "q");
}

struct StateCase {
  int length = 0;
  int reply = 0;
  bool pins_slot = false;
  bool asks_for_two = false;
  std::vector<Step> steps;
};

class Sequence {
 public:
  Sequence(Visit& visit, const StateCase& test) : m_visit(visit), m_test(test) {
    if (test.pins_slot || std::ranges::any_of(test.steps, [](Step it) { return it >= Step::hang_up_queued; }))
      m_slot = 0;
  }

  void play() {
    Tokens& prose = m_visit.facts.prose;
    if (prose.empty()) {
      const std::string text = PromptText({1, "fuzz"}, "").with_body(k_prose_bytes);
      prose = tokens_in(m_visit.ask("/tokenize", {{"content", text}}));
    }
    const int room = m_visit.arm.props.context;
    if (prose.empty() || (room > 0 && 2 * m_test.length + 200 > room)) return;
    m_talk = fresh(m_test.length);
    speak();
    for (const Step step : m_test.steps) take(step);
    if (m_is_possible) judge();
  }

 private:
  // Another stretch of the prose each time, so that no earlier case has left it in a cache.
  Tokens fresh(int count) {
    const Tokens& prose = m_visit.facts.prose;
    const std::size_t start = m_random.below(prose.size());
    Tokens tokens = {prose[m_random.below(prose.size())]};
    for (std::size_t i = start; std::ssize(tokens) < count; ++i) tokens.push_back(prose[i % prose.size()]);
    return tokens;
  }

  Request completion(const Tokens& prompt, const Json& more = Json::object()) const {
    Json body = {{"prompt", prompt},  {"n_predict", m_test.reply}, {"temperature", 0},     {"seed", 1},
                 {"id_slot", m_slot}, {"cache_prompt", true},      {"return_tokens", true}};
    body.update(more);
    return {"/completion", std::move(body)};
  }

  Answer send(const Request& request) {
    Answer answer = m_visit.send(request);
    m_is_possible &= answer.is_ok || request.hang_up;
    return answer;
  }

  void hear(const Answer& answer) {
    m_is_possible &= answer.is_ok;
    append(m_talk, tokens_in(answer.json()));
    m_held = m_talk;
  }

  void speak(const Json& more = Json::object()) { hear(send(completion(m_talk, more))); }

  void edit_from(std::size_t place) {
    const Tokens words = fresh(k_few);
    m_talk.resize(std::max(m_talk.size(), place + words.size()));
    std::ranges::copy(words, m_talk.begin() + static_cast<std::ptrdiff_t>(place));
    m_was_edited = true;
  }

  void move_to_other_slot() {
    m_is_possible &= m_visit.arm.props.slots > 1;
    m_slot = m_is_possible && m_slot != 1 ? 1 : 0;
  }

  void act_on_slot(const char* action) {
    send({fmt::format("/slots/{}?action={}", m_slot, action), {{"filename", "fuzz.bin"}}});
  }

  // A reply that goes on for long enough to be left.
  Request endless(const Tokens& prompt, double left_s) const {
    Request request = completion(prompt, {{"n_predict", 300}, {"stream", true}, {"ignore_eos", true}});
    request.hang_up = HangUp{left_s};
    return request;
  }

  // These change what the next request will be, and the others what the server holds.
  bool change_talk(Step step) {
    const std::size_t size = m_talk.size();
    if (step == Step::new_ending) m_talk.resize(size - std::min<std::size_t>(size - 1, k_few + m_test.reply));
    if (step == Step::edit_middle) edit_from(size / 2);
    if (step == Step::edit_start) edit_from(1);
    if (step == Step::shorten) m_talk.resize(size / 2 + 1);
    m_was_edited |= step == Step::shorten;
    return step >= Step::new_ending && step <= Step::shorten;
  }

  void take(Step step) {
    if (!m_is_possible || step == Step::nothing || change_talk(step)) return;
    const double token_s = std::max(m_visit.arm.pace.decode_s, 0.002);
    const Tokens other = fresh(std::min(m_test.length, 80));
    if (step == Step::repeat) {
      m_talk.resize(m_talk.size() - std::min<std::size_t>(m_talk.size() - 1, m_test.reply));
      return speak();
    }
    if (step == Step::extend || step == Step::long_reply || step == Step::beside_another)
      append(m_talk, fresh(k_few));
    if (step == Step::extend) return speak();
    if (step == Step::long_reply) return speak({{"n_predict", 48}});
    if (step == Step::beside_another) {
      const auto answers =
          m_visit.send_at_once({completion(other, {{"id_slot", -1}, {"n_predict", 16}}), completion(m_talk)});
      return hear(answers[1]);
    }
    m_was_disturbed = true;
    if (step == Step::other_prompt) send(completion(other));
    if (step == Step::other_uncached) send(completion(fresh(m_test.length), {{"cache_prompt", false}}));
    if (step == Step::other_adapter && has_flag(m_visit.arm.side->command.args, {"--lora"}))
      send(completion(m_talk, {{"lora", literal(R"([{"id": 0, "scale": 0.2}])")}, {"cache_prompt", false}}));
    if (step == Step::only_prompt) send(completion(m_talk, {{"n_predict", 0}}));
    if (step == Step::other_slot) move_to_other_slot();
    if (step == Step::two_choices && m_visit.arm.props.slots > 1)
      send(completion(m_talk, {{"n_cmpl", 2}, {"id_slot", -1}}));
    if (step == Step::many_others) {
      const auto short_one = [&](int tokens) { return completion(fresh(tokens), {{"id_slot", -1}}); };
      m_visit.send_at_once(mapped(std::array{12, 20, 28, 36, 44, 52}, short_one));
    }
    if (step == Step::hang_up_decoding) send(endless(m_talk, 10 * token_s));
    if (step == Step::hang_up_reading) send(endless(fresh(m_test.length + 200), 2 * token_s));
    if (step == Step::hang_up_queued)
      m_visit.send_at_once({endless(m_talk, 20 * token_s), endless(other, 4 * token_s)});
    if (step >= Step::save_and_restore) use_slot_files(step, other);
  }

  void use_slot_files(Step step, const Tokens& other) {
    if (step >= Step::restore_erased) act_on_slot("erase");
    if (step == Step::erase) return;
    act_on_slot("save");
    step == Step::move_to_other_slot ? move_to_other_slot() : void(send(completion(other)));
    act_on_slot("restore");
  }

  void judge_cache(const Answer& answer, int shared) {
    constexpr int k_least_worth_keeping = 80;
    if (shared < k_least_worth_keeping || !answer.cached_tokens) return;
    const double kept = 1.0 * *answer.cached_tokens / shared;
    // Where a server keeps its checkpoints, and whom it evicts, is its own choice.
    if (kept < 0.1 || kept > 0.7)
      m_visit.note(law_name(m_was_edited || m_was_disturbed ? Law::cache_after_edit : Law::cache), kept > 0.7,
                   fmt::format("most of {} tokens from the cache", shared),
                   fmt::format("{} from the cache", *answer.cached_tokens));
  }

  void judge() {
    const Json probe = {{"n_probs", 20}, {"n_predict", 2}};
    append(m_talk, fresh(4));
    const auto shared = static_cast<int>(std::ranges::mismatch(m_talk, m_held).in1 - m_talk.begin());
    Request last = completion(m_talk, probe);
    // The second choice works on a copy of the first one's cache.
    if (m_test.asks_for_two && m_visit.arm.props.slots > 1) last.body["n_cmpl"] = 2;
    const Answer cached = send(last);
    if (!m_is_possible) return;
    judge_cache(cached, shared);
    Request whole = completion(m_talk, probe);
    whole.body["cache_prompt"] = false;
    const LogProbs wanted = odds_in(send(whole));
    if (!m_is_possible || wanted.empty()) return;
    const double gap = distance(wanted, odds_in(cached));
    const double rounding = rounding_for(gap, wanted, probe);
    if (gap < rounding || gap > 2 * rounding)
      m_visit.note(law_name(Law::same_answer), gap < rounding,
                   fmt::format("log probabilities within {:.2g} of those with no cache", rounding),
                   std::isinf(gap) ? "other tokens altogether" : fmt::format("they differ by {:.2g}", gap));
  }

  // The control reads the same tokens with no history, but cut into batches elsewhere. It uses the cache too,
  // so it can excuse only so much.
  double rounding_for(double gap, const LogProbs& wanted, const Json& probe) {
    const double least = (m_visit.arm.is_tiny ? 0.02 : 0.25) * (has_quantized_cache(m_visit.arm) ? 4 : 1);
    if (gap < least) return least;
    const Tokens start(m_talk.begin(), m_talk.end() - 4);
    m_visit.ask("/completion", completion(start, {{"cache_prompt", false}, {"n_predict", 1}}).body);
    const Json control = m_visit.ask("/completion", completion(m_talk, probe).body);
    return std::clamp(3 * distance(wanted, odds_in({.body = to_text(control)})), least, 5 * least);
  }

  Visit& m_visit;
  const StateCase& m_test;
  Random m_random{static_cast<std::uint64_t>(m_visit.facts.visits), "sequence"};
  Tokens m_talk;
  Tokens m_held;  // the talk as the server last saw it
  int m_slot = -1;
  bool m_is_possible = true;
  bool m_was_edited = false;
  bool m_was_disturbed = false;
};

}  // namespace

Trial state_trial(Draw& draw) {
  // The stand-in's window is as long as its batch.
  constexpr int k_batch = k_stand_in_batch;
  const Strings lengths = mapped(std::array{40, 1, k_batch / 2, k_batch / 2 + 1, k_batch - 28, k_batch - 1,
                                            k_batch, k_batch + 1, 2 * k_batch + 40},
                                 [](int it) { return std::to_string(it); });
  StateCase test{draw.number("tokens", lengths, Odds::always), draw.number("reply", {"3", "1"}, Odds::rare),
                 draw.has("pinned-slot"), draw.has("second-choice", Odds::rare)};
  const Strings steps =
      mapped(names(Step()), [](const std::string& it) { return replace_all(it, "_", "-"); });
  for (const auto& [key, odds] :
       {std::pair{"step1", Odds::always}, {"step2", Odds::often}, {"step3", Odds::usual}})
    test.steps.push_back(from_name<Step>(replace_all(draw.one_of(key, steps, odds), "-", "_")).value());
  return {{}, [test](Visit& visit) { Sequence(visit, test).play(); }};
}

}  // namespace bracket::fuzz
