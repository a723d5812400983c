#include "harness/scripted/stand_in.hpp"

#include "base/random.hpp"
#include "harness/scripted/dialect.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/gguf/family_model.hpp"
#include "llama/requests/prose.hpp"

namespace bracket {
namespace {

// Enough for 16 slots. A token takes about a kilobyte of cache.
constexpr const char* k_stand_in_context = "32768";

// By a word of its long name, so that flags which come later are sorted too.
bool is_for_weights_or_gpu(const std::string& flag) {
  static const Strings k_words = split(
      "model hf docker mmproj draft spec mtp lora control override tensor gpu device split rpc moe ffn fit "
      "mlock "
      "numa threads cpu ctx rope yarn bias batch ubatch",
      ' ');
  const std::string name = option_of(flag);
  if (is_one_of(name, {"--ctx-checkpoints", "--backend-sampling"})) return false;
  return std::ranges::any_of(split(name, '-'), [](const std::string& word) { return has(k_words, word); });
}

}  // namespace

Side stand_in_side(const Side& side, const Environment& outer) {
  Side tiny{.label = side.label, .command = side.command, .api_key = side.api_key};
  Command& command = tiny.command;
  for (const Strings& group : flag_groups(std::exchange(command.args, {}))) {
    if (!looks_like_flag(group[0]) || !is_for_weights_or_gpu(group[0])) append(command.args, group);
  }
  append(command.args, {"-c", k_stand_in_context, "-t", "1", "-b", std::to_string(k_stand_in_batch), "-ub",
                        std::to_string(k_stand_in_batch / 2)});
  adapt_variables(command, outer,
                  [](const std::string& name) { return !is_for_weights_or_gpu(flag_of_variable(name)); });
  return tiny;
}

StandIn set_up_stand_in(RunFolder& folder, const ScriptedSetup& scripted, const Side& side,
                        const Model& model) {
  const Run& run = folder.run();
  std::string opening =
      first_record<Derivation>(run, run.plan().baseline().label, model.label)->answer_opening;
  if (opening == "</think>") opening.clear();  // such a model may as well go on thinking
  const StandInModel tiny{scripted.users_memory, scripted.model.dialect(), opening, prose_words()};
  const auto add_file = [&](const char* kind, const std::string& bytes) {
    return folder.add_file(fmt::format("cases/{}-{:08x}.gguf", kind, Random(0, bytes).next() >> 32U), bytes)
        .string();
  };
  StandIn stand_in{stand_in_side(side, current_environment()),
                   add_file("stand-in", make_stand_in_model(tiny))};
  if (has_flag(side.command.args, {"--lora", "--lora-scaled"}))
    append(stand_in.side.command.args, {"--lora", add_file("adapter", make_stand_in_adapter(tiny))});
  if (has_flag(side.command.args, {"--mmproj", "-mm", "--mmproj-url", "-mmu"}))
    append(stand_in.side.command.args, {"--mmproj", add_file("projector", make_projector(false))});
  if (!has_flag(stand_in.side.command.args, {"--slot-save-path"}))
    append(stand_in.side.command.args,
           {"--slot-save-path", fs::path(stand_in.file).parent_path().string() + "/"});
  // The user's config.ini may name a draft model or an adapter.
  if (const std::string config = variable(scripted.side.command.env, "XDG_CONFIG_HOME"); !config.empty())
    stand_in.side.command.env["XDG_CONFIG_HOME"] = config;
  return stand_in;
}

}  // namespace bracket
