// The server moves tokens in its cache. The scripted model says what it sees k_script_delay tokens back, and
// so tells where they have gone.
#include "checks/fuzz/clients.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket::fuzz {
namespace {

constexpr std::string_view k_alphabet = "abcdefghijkl";

struct ShiftCase {
  int slot = 0;
  int cuts = 0;  // passages that leave the prompt; with none, the context overflows
  bool keeps_start = false;
};

// A carrier for each letter of the script.
Request reading(const Visit& visit, const ShiftCase& test, const std::string& script) {
  const ScriptedModel& model = visit.player->model();
  auto prompt = mapped(model.cut(script, Cut::bytes), [&](int it) { return model.first_carrier() + it; });
  prompt.pop_back();  // its end token
  return {"/completion",
          {{"prompt", prompt},
           {"n_predict", k_alphabet.size()},
           {"temperature", 0},
           {"seed", 1},
           {"id_slot", test.slot}}};
}

// The reply begins with the alphabet. Behind the shift it goes on with that, or with the dashes that were
// kept.
void play_overflow(Visit& visit, const ShiftCase& test) {
  constexpr int k_kept = 300;
  constexpr int k_room = 4;
  const int length = visit.arm.props.context - k_room;
  if (!has_flag(visit.arm.side->command.args, {"--context-shift"}) || length < 4 * k_script_delay) return;
  std::string script = std::string(k_kept, '-') + std::string(static_cast<std::size_t>(length - k_kept), '.');
  script.replace(script.size() - k_script_delay - 1, k_alphabet.size(), k_alphabet);
  Request request = reading(visit, test, script);
  if (test.keeps_start) request.body.update({{"n_keep", k_kept}, {"n_discard", length - 2 * k_kept}});
  if (const Answer answer = visit.send(request); answer.is_ok)
    visit.note(law_name(Law::shift),
               test.keeps_start ? answer.content.ends_with("----") : answer.content == k_alphabet,
               test.keeps_start ? "a reply that ends in dashes" : k_alphabet, answer.content);
}

// Only once the passages are gone is the alphabet at the right distance.
void play_cuts(Visit& visit, const ShiftCase& test) {
  std::string script = std::string(20, '-') + std::string(k_alphabet);
  const std::size_t length = 20 + k_script_delay + 1;
  for (int number = 100; script.size() < length; ++number) script += std::to_string(number);
  script.resize(length);
  std::string longer = script;
  if (test.cuts > 1) longer.insert(200, 30, '.');
  longer.insert(10, 40, '.');
  Request first = reading(visit, test, longer);
  first.body["cache_prompt"] = false;
  Request second = reading(visit, test, script);
  second.body["n_cache_reuse"] = 16;
  if (!visit.send(first).is_ok) return;
  if (const Answer answer = visit.send(second); answer.is_ok)
    visit.expect_equal(law_name(Law::reuse), k_alphabet, answer.content);
}

}  // namespace

Trial shift_trial(Draw& draw) {
  ShiftCase test{draw.number("slot", {"0", "1"}, Odds::often),
                 draw.number("cuts", {"0", "1", "2"}, Odds::always)};
  test.keeps_start = test.cuts == 0 && draw.has("keeps-start", Odds::always);
  return {{}, [test](Visit& visit) { test.cuts > 0 ? play_cuts(visit, test) : play_overflow(visit, test); }};
}

}  // namespace bracket::fuzz
