#include "command/drafting.hpp"

#include <utility>

#include "command/server_flags.hpp"
#include "command/wrapped.hpp"
#include "util/error.hpp"
#include "util/lists.hpp"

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

}  // namespace

DraftRequest draft_request(const Command& command, const Environment& outer) {
  const auto args = delivered_words(command);
  const Environment env =
      server_environment(command, command.wrapping == Wrapping::none ? outer : Environment());
  const auto is_set = [&](const char* name) {
    return !variable(env, name).empty() && !has(command.unset, name);
  };
  auto types = flag_values(args, {"--spec-type"});
  if (types.empty() && is_set("LLAMA_ARG_SPEC_TYPE")) types = {env.at("LLAMA_ARG_SPEC_TYPE")};
  const auto length = flag_value(args, k_draft_length);
  const bool has_model = has_flag(args, k_draft_model) || is_set("LLAMA_ARG_MODEL_DRAFT") ||
                         is_set("LLAMA_ARG_SPEC_DRAFT_MODEL");
  const bool is_default = has_flag(args, {"--spec-default"});
  const bool is_off = length == "0" || (!types.empty() && types.back() == "none");
  const std::string all = join(types, " ");
  return {
      .is_made = !is_off && (!types.empty() || has_model || length || is_default || has_flag(args, {"-mtp"})),
      .remembers = is_default || contains(all, "ngram") || contains(all, "suffix"),
      .uses_draft_model = has_model && !contains(all, "mtp")};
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

}  // namespace bracket
