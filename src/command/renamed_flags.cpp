#include "command/renamed_flags.hpp"

#include "util/lists.hpp"
#include "util/text.hpp"

namespace bracket {
namespace {

struct Spelling {
  std::string_view words;  // any of which a server may refuse
  std::string_view now;    // in llama.cpp; "" when it has no such thing
  std::string_view before;
  std::string_view fork;  // in ik_llama.cpp
};

constexpr Spelling k_spellings[] = {
    // NOLINT(modernize-avoid-c-arrays): it counts its own rows
    {"--draft --draft-n --draft-max --spec-draft-n-max", "--spec-draft-n-max N", "--draft-max N up to b8646",
     "--spec-type TYPE:n_max=N"},
    {"--draft-min --draft-n-min --spec-draft-n-min", "--spec-draft-n-min N", "--draft-min N up to b8646",
     "--spec-type TYPE:n_min=N"},
    {"--draft-p-min --spec-draft-p-min", "--spec-draft-p-min P", "--draft-p-min P up to b8646",
     "--spec-type TYPE:p_min=P"},
    {"--spec-ngram-size-n", "--spec-ngram-TYPE-size-n N, or --spec-ngram-mod-n-match N",
     "--spec-ngram-size-n N up to b8646", "--spec-type TYPE:ngram_size_n=N"},
    {"--spec-ngram-size-m", "--spec-ngram-TYPE-size-m N", "--spec-ngram-size-m N up to b8646",
     "--spec-type TYPE:ngram_size_m=N"},
    {"--spec-ngram-min-hits", "--spec-ngram-TYPE-min-hits N", "--spec-ngram-min-hits N up to b8646",
     "--spec-type TYPE:ngram_min_hits=N"},
    {"draft-mtp mtp -mtp --multi-token-prediction", "--spec-type draft-mtp", "no MTP up to b8646",
     "--spec-type mtp:n_max=N"},
    {"draft-simple draft", "--spec-type draft-simple", "-md alone up to b8646", "--spec-type draft:n_max=N"},
    {"--spec-stage", "--spec-type A,B", "", "--spec-type A --spec-type B"},
    {"--spec-draft-model", "--spec-draft-model FILE or -md FILE", "-md FILE up to b8646", "-md FILE"},
    {"--spec-draft-ngl", "--spec-draft-ngl N or -ngld N", "-ngld N up to b8646", "-ngld N"},
    {"-fa --flash-attn -no-fa --no-flash-attn", "-fa on or -fa off", "a bare -fa before b6325",
     "-fa on or -fa off"},
    {"-cpent --checkpoint-every-n-tokens -cms --checkpoint-min-step --ctx-checkpoints-interval",
     "--checkpoint-min-step N", "--checkpoint-every-n-tokens N before b9310", "--ctx-checkpoints-interval N"},
    {"-fit --fit", "--fit on or --fit off", "", "a bare --fit"},
    {"-fitt --fit-target --fit-margin", "--fit-target MIB", "", "--fit-margin MIB"},
    {"--no-webui --webui", "--no-webui", "", "--webui none"},
    {"-rtr --run-time-repack", "no flag, since it repacks by itself", "", "-rtr"},
    {"-amb --attention-max-batch", "", "", "-amb MIB"},
    {"-mla --mla-use", "no flag, since it uses MLA by itself", "", "-mla N"},
    {"-fmoe --fused-moe", "", "", "no flag, since it is on; -no-fmoe turns it off"},
    {"-kvu --kv-unified", "--kv-unified", "", ""},
    {"--swa-full", "--swa-full", "", ""},
    {"--no-jinja", "--no-jinja", "no flag, when --jinja was not the default",
     "no flag, since --jinja is not the default"},
    {"--cache-reuse", "--cache-reuse N", "", ""},
};

Strings words_in(std::string_view text) {
  std::string spaced(text);
  std::replace_if(
      spaced.begin(), spaced.end(),
      [](char letter) {
        return contains("\"':;,=", {&letter, 1});
      },
      ' ');
  return split(spaced, ' ');
}

}  // namespace

std::string spelling_advice(std::string_view complaint, std::string_view command) {
  if (contains(complaint, "MTP context") || contains(complaint, "embedded MTP"))
    return "The model may have no MTP head";
  if (!contains(complaint, "argument") && !contains(complaint, "speculative")) return "";
  const auto typed = words_in(command);
  auto named = words_in(complaint);
  // A build that wants no value after a flag complains of the value alone.
  if (const auto value = std::ranges::find(typed, named.back());
      is_one_of(named.back(), {"on", "off", "auto"}) && value != typed.end() && value != typed.begin())
    named.push_back(*(value - 1));
  for (const auto& word : named) {
    for (const Spelling& spelling : k_spellings) {
      if (!has(typed, word) || !has(split(spelling.words, ' '), word)) continue;
      const auto or_none = [](std::string_view text) { return text.empty() ? "does not have it" : text; };
      return fmt::format(
          "Builds spell {} differently. llama.cpp: {}{}. ik_llama.cpp: {}. Give each side flags of its own",
          word, or_none(spelling.now), spelling.before.empty() ? "" : fmt::format(" ({})", spelling.before),
          or_none(spelling.fork));
    }
  }
  return "";
}

}  // namespace bracket
