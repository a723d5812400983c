#include "checks/fuzz/laws.hpp"

#include "base/lists.hpp"

namespace bracket::fuzz {
namespace {

struct Meaning {
  const char* text;  // "%" stands for the part
  Harm harm;
};

Meaning meaning_of(Law law) {
  static const std::map<Law, Meaning> k_meanings = {
      {Law::alive, {"the server goes down", Harm::server}},
      {Law::no_error, {"a valid request gets a server error", Harm::request}},
      {Law::framing, {"the reply breaks its API's format (%)", Harm::request}},
      {Law::allows, {"a value that fits the schema does not come through", Harm::tool_call}},
      {Law::forbids, {"a value that breaks the schema comes through", Harm::tool_call}},
      {Law::reaches, {"the % does not reach the model", Harm::answer}},
      {Law::intact, {"the % is altered on its way to the model", Harm::answer}},
      {Law::one_bos, {"the prompt begins with two BOS tokens", Harm::answer}},
      {Law::said, {"the reply's % is not what the model wrote", Harm::tool_call}},
      {Law::limit, {"the reply does not keep to its limit (%)", Harm::request}},
      {Law::stream, {"the reply's % differs when it is streamed", Harm::request}},
      {Law::same_answer, {"the answer depends on what the server did before", Harm::answer}},
      {Law::sampler, {"a sampler leaves the wrong candidates", Harm::answer}},
      {Law::effect, {"a setting has lost its effect", Harm::request}},
      {Law::cache, {"a prompt that was cached is read again", Harm::long_wait}},
      {Law::accepted, {"a request that was answered is now refused", Harm::field}},
      {Law::cache_after_edit, {"more of a prompt is read again after an edit", Harm::field}},
      {Law::same_prompt, {"the model gets another prompt", Harm::field}},
      {Law::same_tokens, {"the model gets other tokens", Harm::field}},
      {Law::same_candidates, {"the samplers leave other candidates", Harm::field}}};
  return k_meanings.at(law);
}

}  // namespace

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

Harm harm_of(Law law) {
  return meaning_of(law).harm;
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
  return compares_values(law_named(after->law).value()) ? before->received != after->received : !after->holds;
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
