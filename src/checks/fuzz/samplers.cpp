// The scripted model gives its carriers a logit of exactly 0. So a logit_bias sets up any distribution, and
// we know which candidates a sampler must leave.
#include <numeric>

#include "checks/fuzz/clients.hpp"

namespace bracket::fuzz {
namespace {

constexpr int k_candidates = 12;
constexpr double k_lift = 400;       // above all that the model itself would say
constexpr double k_near_tie = 2e-3;  // floats decide what lies this close to a threshold

// By candidate. One that is dropped has a logit of -HUGE_VAL.
using Logits = std::vector<double>;

std::vector<double> odds_of(const Logits& logits) {
  const double best = std::ranges::max(logits);
  auto odds = mapped(logits, [&](double it) { return std::exp(it - best); });
  const double sum = std::accumulate(odds.begin(), odds.end(), 0.0);
  for (double& it : odds) it /= sum;
  return odds;
}

struct SamplerCase {
  Logits logits;
  std::vector<int> history;  // candidates that the prompt has
  Json fields = Json::object();
  bool is_known = true;        // we can work out what it must leave
  bool uses_defaults = false;  // those of the model's file
  bool is_near_tie = false;
  Logits expected;
};

// Drops each candidate for which `excess` of its odds, and of the odds ahead of it, is above 0.
void drop_where(SamplerCase& test, const std::function<double(double odds, double ahead, int rank)>& excess) {
  const auto odds = odds_of(test.expected);
  for (std::size_t i = 0; i < odds.size(); ++i) {
    const auto better = filtered(odds, [&](double it) { return it > odds[i]; });
    const double over =
        excess(odds[i], std::accumulate(better.begin(), better.end(), 0.0), static_cast<int>(better.size()));
    test.is_near_tie |= std::abs(over) < k_near_tie && odds[i] > 0;
    if (over > 0 && !better.empty()) test.expected[i] = -HUGE_VAL;
  }
}

void add_known_sampler(SamplerCase& test, const std::string& name, double value) {
  const bool is_penalty = name.ends_with("penalty");
  test.fields[name] = name == "top_k" ? Json(static_cast<int>(value)) : Json(value);
  add_once(test.fields["samplers"], Json(is_penalty ? "penalties" : name));
  const double best = std::ranges::max(odds_of(test.expected));
  if (name == "top_k") drop_where(test, [&](double, double, int rank) { return rank + 0.5 - value; });
  if (name == "top_p") drop_where(test, [&](double, double ahead, int) { return ahead - value; });
  if (name == "min_p") drop_where(test, [&](double odds, double, int) { return value - odds / best; });
  for (int i = 0; i < k_candidates; ++i) {
    double& logit = test.expected[static_cast<std::size_t>(i)];
    const auto seen = static_cast<double>(std::ranges::count(test.history, i));
    if (name == "temperature") logit /= value;
    if (name == "presence_penalty") logit -= seen > 0 ? value : 0;
    if (name == "frequency_penalty") logit -= seen * value;
    if (name == "repeat_penalty" && seen > 0) logit = (logit + k_lift) / value - k_lift;
  }
}

void draw_known_samplers(Draw& draw, SamplerCase& test) {
  // In llama.cpp's usual order.
  const Menu<Strings> samplers = {{"repeat_penalty", {"1.004"}},
                                  {"frequency_penalty", {"0.4", "-0.4"}},
                                  {"presence_penalty", {"1.5"}},
                                  {"top_k", {"5", "1", "12", "40"}},
                                  {"top_p", {"0.8", "0.5", "0.95", "0.1"}},
                                  {"min_p", {"0.2", "0.05", "0.9"}},
                                  {"temperature", {"0.6", "1.5", "0.2"}}};
  for (const auto& [name, values] : samplers) {
    Strings choices = {"off"};
    append(choices, values);
    if (const std::string value = draw.one_of(name, choices); value != "off")
      add_known_sampler(test, name, std::stod(value));
  }
}

void draw_other_sampler(Draw& draw, SamplerCase& test) {
  using Other = std::pair<std::string, std::string>;  // its name in "samplers", and its fields
  const auto [name, fields] = draw.pick<Other>(
      "and",
      {{"nothing", {}},
       {"typical", {"typ_p", R"({"typical_p": 0.6})"}},
       {"top-n-sigma", {"top_n_sigma", R"({"top_n_sigma": 0.02})"}},
       {"xtc", {"xtc", R"({"xtc_probability": 1, "xtc_threshold": 0.1})"}},
       {"dry",
        {"dry",
         R"({"dry_multiplier": 0.8, "dry_base": 1.75, "dry_allowed_length": 2, "dry_penalty_last_n": 64})"}},
       {"dynamic-temperature", {"temperature", R"({"dynatemp_range": 0.5, "dynatemp_exponent": 1})"}},
       {"min-keep", {"top_p", R"({"top_p": 0.1, "min_keep": 4})"}}});
  if (name.empty()) return;
  test.is_known = false;
  test.fields.update(literal(fields));
  add_once(test.fields["samplers"], Json(name));
}

// "0: 41%, 1: 27%", of those that could be drawn.
std::string candidates_text(const std::vector<double>& odds) {
  Strings parts;
  for (std::size_t i = 0; i < odds.size(); ++i) {
    if (odds[i] > k_near_tie) parts.push_back(fmt::format("{}: {:.0f}%", i, 100 * odds[i]));
  }
  return join(parts, ", ");
}

// False when the model's file has none.
bool leave_to_defaults(SamplerCase& test, const SamplerDefaults& defaults) {
  for (const std::string key : k_sampler_keys) {
    const std::string name = key == "temp" ? "temperature" : key;
    if (!defaults.contains(key) || defaults.at(key) <= 0) continue;
    add_known_sampler(test, name, defaults.at(key));
    test.fields[name] = nullptr;
  }
  return !defaults.empty();
}

void play_sampler(Visit& visit, SamplerCase test) {
  if (test.uses_defaults && !leave_to_defaults(test, visit.player->model().dialect().sampling)) return;
  const int first = visit.player->model().first_carrier();
  Json body = {{"prompt", mapped(test.history, [&](int it) { return first + it; })},
               {"n_predict", 1},
               {"seed", 1},
               {"temperature", 1},
               {"repeat_penalty", 1},
               {"presence_penalty", 0},
               {"frequency_penalty", 0},
               {"repeat_last_n", 64},
               {"n_probs", k_candidates},
               {"post_sampling_probs", true},
               {"cache_prompt", false}};
  for (int i = 0; i < k_candidates; ++i)
    body["logit_bias"].push_back({first + i, k_lift + test.logits[static_cast<std::size_t>(i)]});
  body.update(test.fields);
  // Without one that sorts them, some builds list the first tokens of the vocabulary.
  if (!body.contains("top_k")) body["top_k"] = k_candidates;
  add_once(body["samplers"], Json("top_k"));
  for (const auto& it : test.fields.items()) {
    if (it.value().is_null()) body.erase(it.key());
  }
  const Json steps = member(visit.post("/completion", body).json(), "completion_probabilities");
  if (!steps.is_array() || steps.empty()) return;
  Logits left(k_candidates, -HUGE_VAL);
  for (const Json& it : member(steps[0], "top_probs")) {
    const int place = count_at(it, "id").value_or(0) - first;
    if (place >= 0 && place < k_candidates)
      left[static_cast<std::size_t>(place)] = std::log(number_at(it, "prob").value_or(0));
  }
  if (std::ranges::max(left) == -HUGE_VAL) return;
  const auto odds = odds_of(left);
  if (!test.is_known) return visit.note_value(Law::same_candidates, candidates_text(odds));
  const auto wanted = odds_of(test.expected);
  if (!test.is_near_tie)
    visit.note(
        law_name(Law::sampler),
        std::ranges::equal(odds, wanted, [](double a, double b) { return std::abs(a - b) < k_near_tie; }),
        candidates_text(wanted), candidates_text(odds));
}

}  // namespace

Trial sampler_trial(Draw& draw) {
  SamplerCase test{.history = {0, 1, 2, 0, 4, 0, 1}};
  test.fields["samplers"] = Json::array();
  const double step = std::stod(draw.one_of("logit-step", {"0.43", "0.11", "1.3"}));
  // The best comes first by id, or in the middle, so that a sampler must sort them.
  const int turn = draw.has("unsorted", Odds::often) ? 5 : 1;
  for (int i = 0; i < k_candidates; ++i)
    test.logits.push_back(-step * ((i * turn + turn - 1) % k_candidates));
  test.expected = test.logits;
  test.uses_defaults = draw.has("defaults-of-the-model", Odds::rare);
  if (!test.uses_defaults) {
    draw_known_samplers(draw, test);
    draw_other_sampler(draw, test);
  }
  return {{}, [test](Visit& visit) { play_sampler(visit, test); }};
}

}  // namespace bracket::fuzz
