#include "llama/command_line/renamed_flags.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"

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
    {"--no-mmap", "--load-mode none", "--no-mmap before b10105", "--no-mmap"},
    {"--mmap", "--load-mode mmap", "--mmap before b10105", "no flag, since it is on"},
    {"--mlock", "--load-mode mmap+mlock, or mlock for no mmap", "--mlock before b10105", "--mlock"},
    {"-dio --direct-io -ndio --no-direct-io", "--load-mode dio", "-dio before b10105", ""},
    {"-lm --load-mode", "--load-mode MODE", "--no-mmap, --mlock and -dio before b10105",
     "--no-mmap and --mlock"},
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

// The flag of `args`, with its values, that the server complains of.
Strings refused_flag(std::string_view complaint, const Strings& args) {
  if (!contains(complaint, "argument") && !contains(complaint, "speculative")) return {};
  const auto groups = flag_groups(args);
  const Strings named = words_in(complaint);
  for (const auto& word : filtered(named, looks_like_flag)) {
    const auto is_it = [&](const Strings& it) { return long_spelling(it[0]) == long_spelling(word); };
    if (const Strings* flag = find_or_null(groups, is_it)) return *flag;
  }
  // A build that wants no value after a flag complains of the value alone.
  const Strings* flag = find_or_null(groups, [&](const Strings& it) {
    return it.size() == 2 && is_one_of(it[1], {"on", "off", "auto"}) && it[1] == named.back();
  });
  return flag == nullptr ? Strings() : *flag;
}

// One flag has taken the place of several, so they go together.
Respelling as_load_mode(const Strings& args) {
  Respelling way;
  for (const auto& word : args) {
    if (is_one_of(option_of(word), {"--mmap", "--mlock", "--direct-io"})) add_once(way.remove, word);
  }
  const Strings given = mapped(way.remove, long_spelling);
  const bool maps = !has(given, "--no-mmap");
  const char* mode = has(given, "--direct-io") ? "dio"
                     : has(given, "--mlock")   ? (maps ? "mmap+mlock" : "mlock")
                     : maps                    ? "mmap"
                                               : "none";
  way.add = {"--load-mode", mode};
  return way;
}

// A row is a flag, with its value where that matters, and what other builds take for it. {} is the value.
std::vector<Strings> successors(const Strings& flag) {
  static const std::vector<Strings> k_rows = {
      {"--draft-max", "--spec-draft-n-max {}"},
      {"--spec-draft-n-max", "--draft-max {}"},
      {"--draft-min", "--spec-draft-n-min {}"},
      {"--spec-draft-n-min", "--draft-min {}"},
      {"--draft-p-min", "--draft-p-min {}", "--spec-draft-p-min {}"},
      {"--model-draft", "-md {}"},
      {"--n-gpu-layers-draft", "-ngld {}"},
      {"--spec-ngram-size-n",
       "--spec-ngram-mod-n-match {} --spec-ngram-simple-size-n {} --spec-ngram-map-k-size-n {} "
       "--spec-ngram-map-k4v-size-n {}"},
      {"--spec-ngram-size-m",
       "--spec-ngram-simple-size-m {} --spec-ngram-map-k-size-m {} --spec-ngram-map-k4v-size-m {}"},
      {"--spec-ngram-min-hits",
       "--spec-ngram-simple-min-hits {} --spec-ngram-map-k-min-hits {} --spec-ngram-map-k4v-min-hits {}"},
      {"--spec-type mtp", "--spec-type draft-mtp"},
      {"--spec-type draft-mtp", "--spec-type mtp"},
      {"--multi-token-prediction", "--spec-type draft-mtp", "--spec-type mtp"},
      {"--flash-attn ", "-fa on"},
      {"--flash-attn on", "-fa"},
      {"--flash-attn auto", "-fa"},
      {"--no-flash-attn", "-fa off"},
      {"--checkpoint-every-n-tokens", "--checkpoint-min-step {}", "--ctx-checkpoints-interval {}"},
      {"--checkpoint-min-step", "--checkpoint-every-n-tokens {}", "--ctx-checkpoints-interval {}"},
      {"--ctx-checkpoints-interval", "--checkpoint-min-step {}", "--checkpoint-every-n-tokens {}"},
      {"--fit on", "--fit"},
      {"--fit ", "--fit on"},
      {"--fit-target", "--fit-margin {}"},
      {"--fit-margin", "--fit-target {}"},
      {"--no-webui", "--webui none"},
      {"--webui none", "--no-webui"},
      {"--load-mode none", "--no-mmap"},
      {"--load-mode mlock", "--no-mmap --mlock"},
      {"--load-mode mmap+mlock", "--mlock"},
      {"--load-mode dio", "--direct-io"}};
  const std::string value = flag.size() > 1 ? flag[1] : "";
  const std::string name = long_spelling(flag[0]);
  if (const auto at = value.find("n_max=");
      name == "--spec-type" && value.starts_with("mtp:") && at != std::string::npos)
    return {{"--spec-type", "draft-mtp", "--spec-draft-n-max", split(value.substr(at + 6), ',')[0]}};
  const Strings* row =
      find_or_null(k_rows, [&](const Strings& it) { return it[0] == name || it[0] == name + " " + value; });
  std::vector<Strings> ways;
  for (std::size_t i = 1; row != nullptr && i < row->size(); ++i)
    ways.push_back(
        mapped(split((*row)[i], ' '), [&](const std::string& it) { return it == "{}" ? value : it; }));
  return ways;
}

}  // namespace

std::vector<Respelling> respellings(std::string_view complaint, const Strings& args) {
  const Strings flag = refused_flag(complaint, args);
  if (flag.empty()) return {};
  std::vector<Respelling> ways = mapped(successors(flag), [&](const Strings& it) {
    return Respelling{{flag[0]}, it};
  });
  if (is_one_of(option_of(flag[0]), {"--mmap", "--mlock", "--direct-io"})) ways.push_back(as_load_mode(args));
  // A bad value, such as a missing file, is not cured by taking its flag away.
  const bool is_gone = contains(complaint, "invalid argument") || contains(complaint, "unknown argument") ||
                       contains(complaint, "removed");
  if (is_gone || !ways.empty()) ways.push_back({{flag[0]}});
  return ways;
}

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
