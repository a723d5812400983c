#include "checks/fuzz/laws.hpp"

#include "base/lists.hpp"
#include "stats/statistics.hpp"

namespace bracket::fuzz {
namespace {

// Another wording of a prompt moves some replies up and some down, and a broken one moves them all far down.
bool scores_worse(const Observed& before, const Observed& after) {
  constexpr double k_least_drop = 0.7;  // half as likely
  constexpr double k_least_mean_drop = 2;
  // Below this, the model has random weights or does not chat, and its scores move by chance.
  constexpr double k_least_natural = -20;
  return before.received != after.received && !before.scores.empty() &&
         mean(before.scores) > k_least_natural &&
         std::ranges::equal(before.scores, after.scores,
                            [](double was, double now) { return was - now > k_least_drop; }) &&
         mean(before.scores) - mean(after.scores) > k_least_mean_drop;
}

}  // namespace

const Meaning& meaning_of(Law law) {
  using enum Subject;
  static const std::map<Law, Meaning> k_meanings = {
      {Law::alive, {"the server goes down", Harm::server, reply, true}},
      {Law::no_error, {"a valid request gets a server error", Harm::request, reply, true}},
      {Law::framing, {"the reply breaks its API's format (%)", Harm::request}},
      {Law::allows,
       {"a value that the schema or grammar allows does not come through", Harm::tool_call, reply_text,
        true}},
      {Law::forbids, {"a value that the schema or grammar forbids comes through", Harm::tool_call}},
      {Law::refused, {"a schema or grammar that was enforced is now refused", Harm::tool_call}},
      {Law::in_order, {"messages reach the model twice, or out of order", Harm::answer, prompt}},
      {Law::prompt_tokens, {"a raw prompt gains or loses tokens", Harm::answer}},
      {Law::same_in_apis, {"the APIs give one conversation different prompts", Harm::answer, prompt_text}},
      {Law::end_token, {"an end token or ignore_eos has the wrong effect", Harm::request}},
      {Law::probabilities, {"the probabilities do not fit the reply (%)", Harm::request}},
      {Law::reuse, {"reusing chunks of the cache garbles the prompt", Harm::answer}},
      {Law::shift, {"a context shift loses what it should keep", Harm::answer}},
      {Law::seed, {"sampling does not follow the seed (%)", Harm::answer}},
      {Law::reaches, {"the % does not reach the model", Harm::answer, prompt}},
      {Law::intact, {"the % is altered on its way to the model", Harm::answer, prompt_text}},
      {Law::sees, {"a picture does not reach the model", Harm::answer}},
      {Law::one_bos, {"the prompt begins with two BOS tokens", Harm::answer}},
      {Law::chat_tokens, {"a chat does not get the tokens of its template's prompt", Harm::answer}},
      {Law::round_trip, {"a text does not come back from its tokens", Harm::answer, reply_text}},
      {Law::natural, {"the prompt's new tokens make natural replies less likely", Harm::answer}},
      {Law::choices, {"not every choice finishes once", Harm::request}},
      {Law::counts, {"the count of % tokens is wrong", Harm::request}},
      {Law::said, {"the reply's % is not what the model wrote", Harm::tool_call, reply_text, true}},
      {Law::limit, {"the reply does not keep to its limit (%)", Harm::request}},
      {Law::stream, {"the reply's % differs when it is streamed", Harm::request, reply_text}},
      {Law::same_answer, {"the answer depends on what the server did before", Harm::answer}},
      {Law::sampler, {"a sampler leaves the wrong candidates", Harm::answer}},
      {Law::effect, {"a setting has lost its effect", Harm::request}},
      {Law::no_effect, {"a field that should not change the reply does", Harm::request}},
      {Law::no_leak, {"RAM leaks", Harm::memory}},
      {Law::cache, {"a prompt that was cached is read again", Harm::long_wait}},
      {Law::accepted, {"a request that was answered is now refused", Harm::field, reply, true}},
      {Law::cache_after_edit, {"more of a prompt is read again after an edit", Harm::field}},
      {Law::same_prompt, {"the model gets another prompt", Harm::field, prompt}},
      {Law::same_tokens, {"the model gets other tokens", Harm::field}},
      {Law::same_candidates, {"the samplers leave other candidates", Harm::field}}};
  return k_meanings.at(law);
}

std::string law_name(Law law, std::string_view part) {
  return replace_all(name_of(law), "_", "-") + (part.empty() ? "" : "." + std::string(part));
}

std::optional<Law> law_named(std::string_view name) {
  return from_name<Law>(replace_all(name.substr(0, name.find('.')), "-", "_"));
}

std::string breach_text(std::string_view name) {
  return replace_all(meaning_of(law_named(name).value()).text, "%",
                     replace_all(name.substr(name.find('.') + 1), "-", " "));
}

const Observed* observed(const Seen& seen, std::string_view law) {
  const Observed* found = find_or_null(seen, [&](const Observed& it) { return it.law == law; });
  // Of a stream's many rules, only the broken ones are noted one by one.
  return found == nullptr && law.starts_with(law_name(Law::framing) + ".")
             ? observed(seen, law_name(Law::framing))
             : found;
}

bool is_worse(const Observed* before, const Observed* after) {
  if (before == nullptr || after == nullptr || !before->holds || before->basis != after->basis) return false;
  const Law law = law_named(after->law).value();
  if (law == Law::natural) return scores_worse(*before, *after);
  return compares_values(law) ? before->received != after->received : !after->holds;
}

Strings worse_laws(const Seen& before, const Seen& after) {
  Strings laws;
  for (const Observed& it : after) {
    if (is_worse(observed(before, it.law), &it)) laws.push_back(it.law);
  }
  std::ranges::stable_sort(laws, {}, [](const std::string& it) { return law_named(it); });
  return laws;
}

}  // namespace bracket::fuzz
