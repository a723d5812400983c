// A conversation goes through some steps. The server must then answer as it does with no cache, and must not
// read again what it has.
#include "checks/fuzz/clients.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/gguf/family_model.hpp"
#include "stats/statistics.hpp"

namespace bracket::fuzz {
namespace {

BRACKET_NAMED_ENUM(Step, nothing, new_ending, new_middle, new_start, cut_out, insert, shorten, repeat, extend,
                   new_talk, other_prompt, other_uncached, other_adapter, only_prompt, other_slot,
                   two_choices, beside_another, many_others, long_reply, hang_up_decoding, hang_up_reading,
                   hang_up_queued, save_and_restore, move_to_other_slot, restore_erased, erase);

// What edits the conversation, so that the server must go back in it.
constexpr std::array k_edits = {Step::new_ending, Step::new_middle, Step::new_start,
                                Step::cut_out,    Step::insert,     Step::shorten};
constexpr std::array k_file_steps = {Step::save_and_restore, Step::move_to_other_slot, Step::restore_erased,
                                     Step::erase};

// How the request that is judged is sent.
enum class Company { alone, among_others, second_choice };

using Tokens = std::vector<int>;
// By token, for the likeliest next ones.
using LogProbs = std::map<int, double>;

constexpr int k_few = 12;

// The mean difference, over the tokens that both list.
double distance(const LogProbs& one, const LogProbs& other) {
  std::vector<double> gaps;
  for (const auto& [token, value] : one) {
    if (other.contains(token)) gaps.push_back(std::abs(value - other.at(token)));
  }
  return 2 * gaps.size() < one.size() ? HUGE_VAL : mean(gaps);
}

// One token of a reply.
struct Pick {
  int token = 0;
  LogProbs odds;
};
using Picks = std::vector<Pick>;

Picks picks_in(const Answer& answer) {
  const auto choices = answer.documents();
  return mapped(choices.empty() ? Json() : member(choices.back(), "completion_probabilities"),
                [](const Json& step) {
                  Pick pick{count_at(step, "id").value_or(0)};
                  for (const Json& it : member(step, "top_logprobs")) {
                    if (const auto value = number_at(it, "logprob"); value > -80)
                      pick.odds[count_at(it, "id").value_or(0)] = *value;
                  }
                  return pick;
                });
}

// The greatest, as far as the two replies agree. Where they part, it must be at a near tie.
double distance(const Picks& wanted, const Picks& got) {
  double greatest = got.empty() ? HUGE_VAL : 0;
  for (std::size_t i = 0; i < std::min(wanted.size(), got.size()); ++i) {
    const LogProbs& odds = wanted[i].odds;
    greatest = std::max(greatest, distance(odds, got[i].odds));
    if (wanted[i].token == got[i].token) continue;
    const bool is_near = odds.contains(wanted[i].token) && odds.contains(got[i].token) &&
                         odds.at(wanted[i].token) - odds.at(got[i].token) < 3;
    return is_near ? greatest : HUGE_VAL;
  }
  return greatest;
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
  Company last = Company::alone;
  std::vector<Step> steps;
};

class Sequence {
 public:
  Sequence(Visit& visit, const StateCase& test) : m_visit(visit), m_test(test) {
    if (test.pins_slot || std::ranges::any_of(test.steps, [](Step it) {
          return it == Step::hang_up_queued || has(k_file_steps, it);
        }))
      m_slot = 0;
  }

  void play() {
    const int room = m_visit.arm.props.context;
    if (m_visit.prose().empty() || (room > 0 && 2 * m_test.length + 200 > room)) return;
    m_talk = fresh(m_test.length);
    speak();
    for (const Step step : m_test.steps) take(step);
    if (m_is_possible) judge();
  }

 private:
  // Another stretch of the prose each time, so that no earlier case has left it in a cache.
  Tokens fresh(int count) {
    const Tokens& prose = m_visit.prose();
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

  // Special tokens have no text in a reply, so it may be shorter.
  void expect_own_text(const Answer& answer) {
    const Tokens tokens = tokens_in(answer.json());
    const Json spelt = member(m_visit.ask("/detokenize", {{"tokens", tokens}}), "content");
    if (m_visit.arm.is_tiny && !tokens.empty() && spelt.is_string())
      m_visit.note(law_name(Law::said, "content"),
                   trim(answer.content).size() <= spelt.get<std::string>().size(), spelt.get<std::string>(),
                   answer.content);
  }

  Answer send(const Request& request) {
    Answer answer = m_visit.send(request);
    m_is_possible &= answer.is_ok || request.hang_up_s;
    if (std::exchange(m_was_left, request.hang_up_s.has_value()) && answer.is_ok) expect_own_text(answer);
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
    request.hang_up_s = left_s;
    return request;
  }

  // These change what the next request will be, and the others what the server holds.
  bool change_talk(Step step) {
    const std::size_t size = m_talk.size();
    if (step == Step::new_ending) m_talk.resize(size - std::min<std::size_t>(size - 1, k_few + m_test.reply));
    if (step == Step::new_middle) edit_from(size / 2);
    if (step == Step::new_start) edit_from(1);
    const auto at = [&](std::size_t eighths) {
      return m_talk.begin() + static_cast<std::ptrdiff_t>(size * eighths / 8);
    };
    if (step == Step::cut_out) {
      m_talk.erase(at(5), at(6));
      m_talk.erase(at(3), at(4));
    }
    if (const Tokens words = fresh(k_few); step == Step::insert)
      m_talk.insert(at(4), words.begin(), words.end());
    if (step == Step::shorten) m_talk.resize(size / 2 + 1);
    m_was_edited |= has(k_edits, step) && step != Step::new_ending;
    return has(k_edits, step);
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
    if (step == Step::new_talk) m_talk = fresh(m_test.length + 4 * k_few);
    if (step == Step::extend || step == Step::new_talk) return speak();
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
    m_was_left |= step == Step::hang_up_queued;
    if (has(k_file_steps, step)) use_slot_files(step, other);
  }

  void use_slot_files(Step step, const Tokens& other) {
    if (step == Step::restore_erased || step == Step::erase) act_on_slot("erase");
    if (step == Step::erase) return;
    act_on_slot("save");
    step == Step::move_to_other_slot ? move_to_other_slot() : void(send(completion(other)));
    act_on_slot("restore");
  }

  // Without checkpoints, a server can go back to any token.
  bool can_rewind() const {
    std::optional<MemoryKind>& memory = m_visit.facts.memory;
    if (!m_visit.arm.is_tiny) return false;
    if (!memory) memory = read_model_header(m_visit.arm.model_file).memory;
    return memory == MemoryKind::plain ||
           (memory == MemoryKind::sliding_window && has_flag(m_visit.arm.side->command.args, {"--swa-full"}));
  }

  void judge_cache(const Answer& answer, int shared) {
    constexpr int k_least_worth_keeping = 80;
    if (shared < k_least_worth_keeping || !answer.cached_tokens) return;
    const double kept = 1.0 * *answer.cached_tokens / shared;
    // Where a server keeps its checkpoints, and whom it evicts, is its own choice.
    const bool may_lose = m_was_disturbed || (m_was_edited && !can_rewind());
    if (kept < 0.1 || kept > 0.7)
      m_visit.note(law_name(may_lose ? Law::cache_after_edit : Law::cache), kept > 0.7,
                   fmt::format("most of {} tokens from the cache", shared),
                   fmt::format("{} from the cache", *answer.cached_tokens));
  }

  Answer send_last(Request last) {
    // The second choice works on a copy of the first one's cache.
    if (m_test.last == Company::second_choice && m_visit.arm.props.slots > 1) last.body["n_cmpl"] = 2;
    if (m_test.last != Company::among_others) return send(last);
    // They decode in the same batches, and sample in ways of their own.
    const auto neighbour = [&](const Json& own) {
      Request request = completion(fresh(k_few), {{"id_slot", -1}, {"n_predict", 32}, {"ignore_eos", true}});
      request.body.update(own);
      return request;
    };
    m_was_disturbed = true;
    Answer answer = m_visit.send_at_once(
        {neighbour({{"logit_bias", Json::array({{m_talk[0], 100}})}}), last, neighbour({{"n_probs", 2}})})[1];
    m_is_possible &= answer.is_ok;
    return answer;
  }

  void judge() {
    const Json probe = {{"n_probs", 20}, {"n_predict", m_test.last == Company::among_others ? 12 : 2}};
    append(m_talk, fresh(4));
    const auto shared = static_cast<int>(std::ranges::mismatch(m_talk, m_held).in1 - m_talk.begin());
    const Answer cached = send_last(completion(m_talk, probe));
    if (!m_is_possible) return;
    judge_cache(cached, shared);
    Request whole = completion(m_talk, probe);
    whole.body["cache_prompt"] = false;
    const Picks wanted = picks_in(send(whole));
    if (!m_is_possible || wanted.empty() || wanted[0].odds.empty()) return;
    const double gap = distance(wanted, picks_in(cached));
    const std::string gap_text =
        std::isinf(gap) ? "other tokens altogether" : fmt::format("they differ by {:.2g}", gap);
    // A chunk that is moved was computed behind other text, so it is never exact.
    if (m_was_edited && has_flag(m_visit.arm.side->command.args, {"--cache-reuse"})) return;
    const double rounding = rounding_for(gap, wanted, probe);
    if (gap < rounding || gap > 2 * rounding)
      m_visit.note(law_name(Law::same_answer), gap < rounding,
                   fmt::format("log probabilities within {:.2g} of those with no cache", rounding), gap_text);
  }

  // The control reads the same tokens with no history, but cut into batches elsewhere. It uses the cache too,
  // so it can excuse only so much.
  double rounding_for(double gap, const Picks& wanted, const Json& probe) {
    const double least = (m_visit.arm.is_tiny ? 0.02 : 0.25) * (has_quantized_cache(m_visit.arm) ? 4 : 1);
    if (gap < least) return least;
    const Tokens start(m_talk.begin(), m_talk.end() - 4);
    m_visit.ask("/completion", completion(start, {{"cache_prompt", false}, {"n_predict", 1}}).body);
    const Json control = m_visit.ask("/completion", completion(m_talk, probe).body);
    return std::clamp(3 * distance(wanted, picks_in({.body = to_text(control)})), least, 5 * least);
  }

  Visit& m_visit;
  const StateCase& m_test;
  Random m_random{m_visit.facts.visits, "sequence"};
  Tokens m_talk;
  Tokens m_held;  // the talk as the server last saw it
  int m_slot = -1;
  bool m_is_possible = true;
  bool m_was_left = false;  // the last client has hung up
  bool m_was_edited = false;
  bool m_was_disturbed = false;
};

}  // namespace

Trial state_trial(Draw& draw) {
  // The stand-in's window is as long as its batch.
  constexpr int k_batch = k_stand_in_batch;
  const Strings lengths = mapped(std::array{40, 1, k_batch / 2 + 1, k_batch - 28, k_batch - 1, k_batch,
                                            k_batch + 1, 2 * k_batch + 40, 3 * k_batch + 36},
                                 [](int it) { return std::to_string(it); });
  StateCase test{draw.number("tokens", lengths, Odds::always), draw.number("reply", {"3", "1"}, Odds::rare),
                 draw.has("pinned-slot"),
                 draw.pick<Company>("last", {{"alone", Company::alone},
                                             {"among-others", Company::among_others},
                                             {"second-choice", Company::second_choice}})};
  const auto add = [&](const char* key, Odds odds, const auto& fits) {
    Menu<Step> steps;
    for (const auto& name : names(Step())) {
      const Step step = from_name<Step>(name).value();
      if (step == Step::nothing || fits(step)) steps.emplace_back(replace_all(name, "_", "-"), step);
    }
    test.steps.push_back(draw.pick(key, steps, odds));
  };
  add("step1", Odds::often, [](Step it) { return !has(k_edits, it); });
  add("step2", Odds::usual, [](Step /*any*/) { return true; });
  // What a step has left behind often shows only when the server has to go back in the conversation.
  add("edit", Odds::always, [](Step it) { return has(k_edits, it) || it == Step::repeat; });
  return {{}, [test](Visit& visit) { Sequence(visit, test).play(); }};
}

}  // namespace bracket::fuzz
