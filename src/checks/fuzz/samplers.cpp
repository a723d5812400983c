// The scripted model gives its carriers a logit of exactly 0. So a logit_bias sets up any distribution, and
// we know which candidates a sampler must leave.
#include <numeric>
#include <span>

#include "checks/fuzz/clients.hpp"
#include "stats/statistics.hpp"

namespace bracket::fuzz {
namespace {

constexpr int k_candidates = 12;
constexpr std::array k_prompt = {0, 1, 2, 0, 4, 0, 1};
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

using SamplerChain = std::vector<std::pair<std::string, double>>;  // each by the name of its field

struct SamplerCase {
  Logits logits;
  std::vector<int> history;  // candidates that the prompt has, and then those that were drawn
  Json fields = Json::object();
  SamplerChain chain;
  bool uses_defaults = false;  // those of the model's file
  bool is_near_tie = false;
  Logits expected;

  double field(const char* key, double otherwise) const { return number_at(fields, key).value_or(otherwise); }
  // The end of the history that this field lets a penalty see.
  std::span<const int> window(const char* key) const {
    return std::span(history).last(std::min(history.size(), static_cast<std::size_t>(field(key, 64))));
  }
};

double entropy_of(const std::vector<double>& odds) {
  return std::accumulate(odds.begin(), odds.end(), 0.0,
                         [](double sum, double it) { return it > 0 ? sum - it * std::log(it) : sum; });
}

// `excess` gives above 0 for each candidate to drop. The first `least` by `merit` stay in any case.
void drop_where(SamplerCase& test, const std::vector<double>& merit, double least,
                const std::function<double(std::size_t place, double odds_ahead)>& excess) {
  const auto odds = odds_of(test.expected);
  for (std::size_t i = 0; i < odds.size(); ++i) {
    double odds_ahead = 0;
    int ahead = 0;
    for (std::size_t other = 0; other < odds.size(); ++other) {
      if (odds[other] == 0 || merit[other] <= merit[i]) continue;
      odds_ahead += odds[other];
      ++ahead;
    }
    if (odds[i] == 0 || ahead < least) continue;
    const double over = excess(i, odds_ahead);
    test.is_near_tie |= std::abs(over) < k_near_tie;
    if (over > 0) test.expected[i] = -HUGE_VAL;
  }
}

void truncate(SamplerCase& test, const std::string& name, double value) {
  const Logits logits = test.expected;
  const auto odds = odds_of(logits);
  const double least = std::max(test.field("min_keep", 1), 1.0);
  const auto past_the_share = [&](std::size_t, double ahead) { return ahead - value; };
  if (name == "top_k") drop_where(test, odds, value, [](std::size_t, double) { return 1; });
  if (name == "top_p") drop_where(test, odds, least, past_the_share);
  if (name == "min_p")
    drop_where(test, odds, least,
               [&](std::size_t i, double) { return value - odds[i] / std::ranges::max(odds); });
  if (name == "typical_p") {
    const auto typical = mapped(odds, [&](double it) { return -std::abs(std::log(it) + entropy_of(odds)); });
    drop_where(test, typical, least, past_the_share);
  }
  if (name == "top_n_sigma") {
    const auto left = filtered(logits, [](double it) { return it > -HUGE_VAL; });
    const double sigma =
        std::sqrt(mean(mapped(left, [&](double it) { return std::pow(it - mean(left), 2); })));
    drop_where(test, odds, 1,
               [&](std::size_t i, double) { return std::ranges::max(left) - value * sigma - logits[i]; });
  }
  // Of those above the threshold, only the least likely stays.
  if (name == "xtc_threshold") {
    const auto above = filtered(odds, [&](double it) { return it >= value; });
    test.is_near_tie |=
        std::ranges::any_of(odds, [&](double it) { return std::abs(it - value) < k_near_tie; });
    drop_where(test, odds, 0, [&](std::size_t i, double) {
      return !above.empty() && odds[i] > std::ranges::min(above) ? 1 : -1;
    });
  }
}

// What DRY takes from a candidate that would go on with a repeat of the history's end.
double dry_penalty(const SamplerCase& test, int candidate, double multiplier) {
  const auto seen = test.window("dry_penalty_last_n");
  double longest = 0;
  for (std::size_t next = 1; next < seen.size(); ++next) {
    std::size_t length = 0;
    while (length < next && seen[next - 1 - length] == seen[seen.size() - 1 - length] &&
           (seen[next - 1 - length] != 0 || member(test.fields, "dry_sequence_breakers").empty()))
      ++length;
    if (seen[next] == candidate) longest = std::max(longest, static_cast<double>(length));
  }
  const double over = longest - test.field("dry_allowed_length", 2);
  return over < 0 ? 0 : multiplier * std::pow(test.field("dry_base", 1.75), over);
}

// With a range, it rises with the entropy.
double temperature_of(const SamplerCase& test, double usual) {
  const auto odds = filtered(odds_of(test.expected), [](double it) { return it > 0; });
  const double range = odds.size() > 1 ? test.field("dynatemp_range", 0) : 0;
  if (range == 0) return usual;
  const double lowest = std::max(usual - range, 0.0);
  const double doubt = entropy_of(odds) / std::log(odds.size());
  return lowest + (usual + range - lowest) * std::pow(doubt, test.field("dynatemp_exponent", 1));
}

// `name` is that of its field.
void add_sampler(SamplerCase& test, const std::string& name, double value) {
  static const std::map<std::string, std::string> k_in_chain = {{"repeat_penalty", "penalties"},
                                                                {"frequency_penalty", "penalties"},
                                                                {"presence_penalty", "penalties"},
                                                                {"dry_multiplier", "dry"},
                                                                {"typical_p", "typ_p"},
                                                                {"xtc_threshold", "xtc"}};
  test.fields[name] = name == "top_k" ? Json(static_cast<int>(value)) : Json(value);
  add_once(test.fields["samplers"], Json(k_in_chain.contains(name) ? k_in_chain.at(name) : name));
  test.chain.emplace_back(name, value);
}

void apply_sampler(SamplerCase& test, const std::string& name, double value) {
  truncate(test, name, value);
  const double temperature = name == "temperature" ? temperature_of(test, value) : 1;
  for (int i = 0; i < k_candidates; ++i) {
    double& logit = test.expected[static_cast<std::size_t>(i)];
    const auto seen = static_cast<double>(std::ranges::count(test.window("repeat_last_n"), i));
    logit /= temperature;
    if (name == "presence_penalty") logit -= seen > 0 ? value : 0;
    if (name == "frequency_penalty") logit -= seen * value;
    if (name == "repeat_penalty" && seen > 0) logit = (logit + k_lift) / value - k_lift;
    if (name == "dry_multiplier") logit -= dry_penalty(test, i, value);
  }
}

void draw_samplers(Draw& draw, SamplerCase& test) {
  // Each sampler with its values, and then the fields that tune it, of which the first is ordinary.
  static const Json k_samplers = literal(R"({
    "repeat_penalty": [[1.004], {"repeat_last_n": [64, 3, 0]}],
    "frequency_penalty": [[0.4, -0.4], {"repeat_last_n": [64, 3, 0]}],
    "presence_penalty": [[1.5], {"repeat_last_n": [64, 3, 0]}],
    "dry_multiplier": [[0.8], {"dry_allowed_length": [2, 1, 3], "dry_base": [1.75, 3], "dry_penalty_last_n": [64, 4, 0],
                               "dry_sequence_breakers": [null, ["\ue000"]]}],
    "top_k": [[5, 1, 11], {}],
    "top_n_sigma": [[1, 0.4], {}],
    "typical_p": [[0.6, 0.2], {}],
    "top_p": [[0.8, 0.5, 0.95, 0.1], {"min_keep": [0, 4]}],
    "min_p": [[0.2, 0.05, 0.9], {"min_keep": [0, 4]}],
    "xtc_threshold": [[0.1, 0.2], {"xtc_probability": [1]}],
    "temperature": [[0.6, 1.5, 0.2], {"dynatemp_range": [0, 0.5], "dynatemp_exponent": [1, 2]}]})");
  const auto pick = [&](const std::string& key, const Json& values, Odds odds) {
    return draw.pick(
        key,
        mapped(values,
               [](const Json& it) {
                 return std::pair(it.is_number() ? to_text(it) : it.is_null() ? "off" : "own", it);
               }),
        odds);
  };
  SamplerChain chain;
  for (const auto& sampler : k_samplers.items()) {
    Json values = sampler.value()[0];
    values.insert(values.begin(), nullptr);
    const Json value = pick(sampler.key(), values, Odds::usual);
    // What follows must see only our candidates.
    if (value.is_null() && sampler.key() == "top_k") chain.emplace_back("top_k", k_candidates);
    if (value.is_null()) continue;
    chain.emplace_back(sampler.key(), value.get<double>());
    for (const auto& it : sampler.value()[1].items())
      test.fields[it.key()] = pick(it.key(), it.value(), Odds::often);
  }
  // A client may choose the order.
  if (chain.back().first == "temperature" && draw.has("temperature-first"))
    std::rotate(std::ranges::find(chain, "top_k", &decltype(chain)::value_type::first) + 1, chain.end() - 1,
                chain.end());
  for (const auto& [name, value] : chain) add_sampler(test, name, value);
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
    add_sampler(test, name, defaults.at(key));
    test.fields[name] = nullptr;
  }
  return !defaults.empty();
}

bool judge_candidates(Visit& visit, SamplerCase test, const Json& step) {
  test.expected = test.logits;
  for (const auto& [name, value] : test.chain) apply_sampler(test, name, value);
  Logits left(k_candidates, -HUGE_VAL);
  for (const Json& it : member(step, "top_probs")) {
    const int place = count_at(it, "id").value_or(0) - visit.player->model().first_carrier();
    if (place >= 0 && place < k_candidates)
      left[static_cast<std::size_t>(place)] = std::log(number_at(it, "prob").value_or(0));
  }
  if (std::ranges::max(left) == -HUGE_VAL || test.is_near_tie) return false;
  const auto odds = odds_of(left);
  const auto wanted = odds_of(test.expected);
  const bool holds =
      std::ranges::equal(odds, wanted, [](double a, double b) { return std::abs(a - b) < k_near_tie; });
  const bool is_first = test.history.size() == k_prompt.size();
  visit.note(law_name(Law::sampler, is_first ? "" : "later"), holds, candidates_text(wanted),
             candidates_text(odds));
  // Two builds that both go by another formula can still be compared.
  if (!holds && is_first) visit.note_value(Law::same_candidates, candidates_text(odds));
  return holds;
}

void play_sampler(Visit& visit, SamplerCase test) {
  if (test.uses_defaults && !leave_to_defaults(test, visit.player->model().dialect().sampling)) return;
  const int first = visit.player->model().first_carrier();
  Json body = {{"prompt", mapped(test.history, [&](int it) { return first + it; })},
               {"n_predict", 3},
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
  for (const Json& step : steps) {
    const int drawn = count_at(step, "id").value_or(0) - first;
    if (drawn < 0 || drawn >= k_candidates || !judge_candidates(visit, test, step)) return;
    test.history.push_back(drawn);
  }
}

}  // namespace

Trial sampler_trial(Draw& draw) {
  SamplerCase test{.history = {k_prompt.begin(), k_prompt.end()}};
  test.fields["samplers"] = Json::array();
  const double step = std::stod(draw.one_of("logit-step", {"0.43", "0.11", "1.3"}));
  // The best comes first by id, or in the middle, so that a sampler must sort them.
  const int turn = draw.has("unsorted", Odds::often) ? 5 : 1;
  for (int i = 0; i < k_candidates; ++i)
    test.logits.push_back(-step * ((i * turn + turn - 1) % k_candidates));
  test.uses_defaults = draw.has("defaults-of-the-model", Odds::rare);
  if (!test.uses_defaults) draw_samplers(draw, test);
  return {{}, [test](Visit& visit) { play_sampler(visit, test); }};
}

}  // namespace bracket::fuzz
