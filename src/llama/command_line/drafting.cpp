#include "llama/command_line/drafting.hpp"

#include <utility>

#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

const Spellings k_draft_model = {"-md",   "--model-draft",   "--spec-draft-model", "-hfd",
                                 "-hfrd", "--hf-repo-draft", "--spec-draft-hf"};
const Spellings k_draft_length = {"--draft", "--draft-n", "--draft-max", "--spec-draft-n-max"};

bool is_drafting_variable(std::string_view name, bool counts_model) {
  return is_one_of(name, {"LLAMA_ARG_SPEC_TYPE", "LLAMA_ARG_SPEC_DRAFT_N_MAX", "LLAMA_ARG_DRAFT_MAX"}) ||
         (counts_model && is_one_of(name, {"LLAMA_ARG_MODEL_DRAFT", "LLAMA_ARG_SPEC_DRAFT_MODEL"}));
}

// The fork's other settings for MTP, as ",p_min=0.5".
std::string other_fork_settings(const Strings& types) {
  std::string kept;
  for (const auto& type : types) {
    for (const auto& setting : type.starts_with("mtp:") ? split(type.substr(4), ',') : Strings())
      kept += setting.starts_with("n_max=") ? "" : "," + setting;
  }
  return kept;
}

bool is_about_drafting(const std::string& flag) {
  const std::string name = long_spelling(flag);
  return name.starts_with("--spec-") || name == "--multi-token-prediction" ||
         (name.starts_with("--") && contains(name, "draft"));
}

Command without_drafting(Command command) {
  for (const Strings& flag : flag_groups(std::exchange(command.args, {}))) {
    if (!is_about_drafting(flag[0])) append(command.args, flag);
  }
  std::erase_if(command.env, [](const auto& it) { return is_about_drafting(flag_of_variable(it.first)); });
  command.unset.clear();
  command.prefers_own_libraries = false;  // which a bare binary does, and the same with flags does not
  return command;
}

// Those that the help lists for --spec-type.
Strings ngram_types_in(std::string_view help) {
  const auto start = std::min(help.find("--spec-type "), help.size());
  std::string entry(help.substr(start, help.find("\n-", start) - start));
  std::ranges::replace_if(
      entry,
      [](char it) {
        return contains("[]|,:\n", {&it, 1});
      },
      ' ');
  Strings types;
  for (const auto& word : split(entry, ' ')) {
    if (word.starts_with("ngram-") || word == "suffix") add_once(types, word);
  }
  return types;
}

// A side's own way to use its draft model stands.
Strings draft_model_type(const Command& command, std::string_view help) {
  const std::string own = flag_value(command.args, {"--spec-type"}).value_or("ngram");
  if (!contains(own, "ngram") && !contains(own, "none")) return {"--spec-type", own};
  if (contains(help, "draft-simple")) return {"--spec-type", "draft-simple"};
  return contains(help, "n_max=") ? Strings{"--spec-type", "draft"} : Strings();
}

}  // namespace

DraftRequest draft_request(const Command& command, const Environment& outer) {
  const auto args = delivered_words(command);
  const Environment env =
      server_environment(command, command.wrapping == Wrapping::none ? outer : Environment());
  const auto is_set = [&](const char* name) {
    return !variable(env, name).empty() && !has(command.unset, name);
  };
  auto types = flag_values(args, {"--spec-type"});
  if (is_set("LLAMA_ARG_SPEC_TYPE")) types.push_back(env.at("LLAMA_ARG_SPEC_TYPE"));
  const auto length = flag_value(args, k_draft_length);
  const bool has_model = has_flag(args, k_draft_model) || is_set("LLAMA_ARG_MODEL_DRAFT") ||
                         is_set("LLAMA_ARG_SPEC_DRAFT_MODEL");
  const bool is_default = has_flag(args, {"--spec-default"});
  const bool is_off = length == "0" || (!types.empty() && !is_default &&
                                        std::ranges::count(types, "none") == std::ssize(types));
  const std::string all = join(types, " ");
  const bool is_mtp = contains(all, "mtp") || has_flag(args, {"-mtp"});
  const bool remembers = is_default || contains(all, "ngram") || contains(all, "suffix");
  const bool has_only_ngrams = remembers && !is_mtp && !has_model && !contains(all, "draft");
  return {
      .is_made = !is_off && (!types.empty() || has_model || length || is_default || has_flag(args, {"-mtp"})),
      .remembers = remembers,
      .uses_draft_model = has_model && !is_mtp,
      .ngram_types = has_only_ngrams ? all + (is_default ? " default" : "") : "",
      .name = is_mtp            ? "MTP"
              : has_only_ngrams ? "n-gram drafting"
              : has_model       ? "the draft model"
                                : "drafting"};
}

void spell_mtp_depth(Side& side, std::string_view help, const Environment& outer) {
  Command& command = side.command;
  const int depth = std::exchange(command.mtp_depth, std::nullopt).value_or(0);
  const std::size_t before = command.args.size() + command.env.size();
  const auto types = remove_flag(command.args, {"--spec-type"});
  remove_flag(command.args, k_draft_length);
  std::erase_if(command.args, [](const auto& word) { return is_one_of(word, {"-mtp", "--spec-default"}); });
  if (depth == 0)
    remove_flag(command.args, k_draft_model);  // with MTP on, it may be the head in a file of its own
  std::erase_if(command.env,
                [&](const auto& entry) { return is_drafting_variable(entry.first, depth == 0); });
  // A container or a box has its variables among its arguments.
  for (std::size_t i = command.args.size(); i-- > 1;) {
    const std::string& word = command.args[i];
    if (!is_assignment(word) || !is_drafting_variable(word.substr(0, word.find('=')), depth == 0)) continue;
    const auto end = command.args.begin() + static_cast<std::ptrdiff_t>(i) + 1;
    i -= is_one_of(command.args[i - 1], {"--env", "-e"}) ? 1 : 0;
    command.args.erase(command.args.begin() + static_cast<std::ptrdiff_t>(i), end);
  }
  for (const auto& entry : outer) {
    if (is_drafting_variable(entry.first, depth == 0)) command.unset.push_back(entry.first);
  }
  if (command.args.size() + command.env.size() < before || !command.unset.empty())
    side.notes.emplace_back("its own settings for drafting gave way to the probe's mtp");
  if (depth == 0) return;

  Strings flags = {"--spec-type", "draft-mtp", "--spec-draft-n-max", std::to_string(depth)};
  if (!contains(help, "draft-mtp")) {
    if (!contains(help, "n_max="))
      throw InputError("{}: {} --help {}; MTP needs llama.cpp b9222 or later, or ik_llama.cpp", side.label,
                       command.program, help.empty() ? "fails, as `doctor` can explain" : "shows no MTP");
    flags = {"--spec-type", fmt::format("mtp:n_max={}{}", depth, other_fork_settings(types))};
  }
  command.args.insert(command.args.end(), flags.begin(), flags.end());
}

std::vector<Side> sides_by_drafter(const Side& side, std::string_view help, bool model_has_mtp,
                                   const Environment& outer, Strings& lacking) {
  constexpr int k_usual_mtp_depth = 3;
  const Strings& args = side.command.args;
  const std::string draft_file = flag_value(args, k_draft_model).value_or("");
  const bool is_head = !draft_file.empty() && (base_name(draft_file).starts_with("mtp-") ||
                                               !draft_request(side.command, outer).uses_draft_model);
  std::vector<Side> sides;
  const auto add = [&](const std::string& name, int mtp_depth, const Strings& flags) {
    Side& it = sides.emplace_back(side);
    it.label = side.label.substr(0, side.label.rfind('+') + 1) + name;
    it.command.tries_drafters = false;
    it.command.mtp_depth = mtp_depth;
    if (!is_head) remove_flag(it.command.args, k_draft_model);
    spell_mtp_depth(it, help, outer);
    append(it.command.args, flags);
    it.notes = side.notes;
  };
  const bool build_has_mtp = contains(help, "draft-mtp") || contains(help, "n_max=");
  if (build_has_mtp && (model_has_mtp || is_head))
    add("mtp", k_usual_mtp_depth, {});
  else
    add_once(lacking, build_has_mtp ? "MTP was not tried, since the model has no MTP head"
                                    : "MTP was not tried, since the build has none");
  const Strings ngram_types = ngram_types_in(help);
  for (const auto& type : ngram_types) add(type, 0, {"--spec-type", type});
  if (ngram_types.empty())
    add_once(lacking, "no n-gram drafter was tried, since the build's --help lists none");
  if (draft_file.empty() || is_head) {
    add_once(lacking, "no draft model was tried; give one after --, as in -- -md small.gguf");
    return sides;
  }
  Strings flags = draft_model_type(side.command, help);
  for (const Strings& flag : flag_groups(args)) {
    if (has_flag({flag[0]}, k_draft_model) || has_flag({flag[0]}, k_draft_length)) append(flags, flag);
  }
  add("draft-model", 0, flags);
  return sides;
}

bool differ_only_in_drafting(const Command& one, const Command& other) {
  return without_drafting(one) == without_drafting(other);
}

Strings drafting_flags(const Command& command) {
  Strings words;
  for (const Strings& flag : flag_groups(command.args)) {
    if (is_about_drafting(flag[0])) append(words, flag);
  }
  return words;
}

}  // namespace bracket
