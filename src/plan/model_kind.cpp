#include "plan/choose_models.hpp"

#include "base/error.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/wrapped.hpp"
#include "llama/gguf/header.hpp"
#include "plan/options.hpp"

namespace bracket {
namespace {

bool asks_for_vectors(const Strings& args, const Environment& env) {
  const auto is_on = [&](const char* name) {
    return is_one_of(variable(env, name), {"1", "true", "on", "enabled"});
  };
  return has_flag(args, {"--embedding", "--embeddings", "--rerank", "--reranking"}) ||
         is_on("LLAMA_ARG_EMBEDDINGS") || is_on("LLAMA_ARG_RERANKING");
}

// What the model's file and the sides' flags say.
struct KindSigns {
  std::optional<ModelHeader> header;  // none when the file is out of our sight
  bool is_asked_for_vectors = false;
  bool is_given_pooling = false;

  // A chat model that is served with --embeddings can still chat.
  bool embeds() const {
    return header ? header->embeds || (is_asked_for_vectors && is_given_pooling) : is_asked_for_vectors;
  }
};

KindSigns signs_of(const Model& model, const ModelOptions& typed, const Environment& outer) {
  KindSigns signs;
  for (const Side& side : model.sides) {
    // A roster's flags say what a URL serves, though they never reach it.
    const Strings args = side.url ? typed.layer.args : delivered_words(side.command);
    const Environment env = side.url
                                ? typed.layer.env
                                : server_environment(side.command, side.is_local() ? outer : Environment());
    signs.is_asked_for_vectors |= asks_for_vectors(args, env);
    signs.is_given_pooling |= has_flag(args, {"--pooling", "--rerank", "--reranking"});
    try {
      if (!signs.header && side.is_local()) signs.header = read_model_header(served_model(side, model));
    } catch (const InputError&) {
      continue;  // a bad file is reported before the run, and --dry-run needs none
    }
  }
  return signs;
}

void add_vectors_flag(Model& model, const KindSigns& signs) {
  const std::string flag = signs.header && signs.header->reranks ? "--reranking" : "--embeddings";
  for (Side& side : model.sides) {
    if (!side.is_local()) continue;
    side.command.args.push_back(flag);
    side.notes.push_back(fmt::format("{} was added, for {}", flag, model.label));
  }
}

// Nothing where the checks that the user named should be tried as they are.
std::optional<ModelKind> kind_to_narrow_to(const CheckList& checks, const CheckPlan& plan,
                                           const KindSigns& signs, const ModelOptions& typed,
                                           const RunOptions& options) {
  const Settings settings = options.settings();
  const bool is_imported = settings[option::k_llama_swap] || settings[option::k_models_preset];
  const bool wants_vectors = checks.has_check_for(plan, ModelKind::vectors);
  if (signs.embeds() && (!plan.given || is_imported || wants_vectors)) return ModelKind::vectors;
  if (!wants_vectors) return std::nullopt;
  const bool only_chats = !signs.is_asked_for_vectors && (signs.header || is_imported);
  if (only_chats && options.models.size() > 1 && !typed.settings[option::k_checks]) return ModelKind::chat;
  return checks.has_check_for(plan, ModelKind::chat) ? std::nullopt : std::optional(ModelKind::vectors);
}

}  // namespace

bool fit_checks_to_model(const CheckList& checks, Model& model, const ModelOptions& typed,
                         const RunOptions& options, const Environment& outer, Strings& notes) {
  CheckPlan& plan = model.checks;
  const KindSigns signs = signs_of(model, typed, outer);
  const auto kind = kind_to_narrow_to(checks, plan, signs, typed, options);
  if (!kind && signs.embeds())
    notes.push_back(fmt::format(
        "{} looks like a model for embeddings or reranking, which --checks embeddings tests", model.label));
  if (!kind) return true;
  if (signs.header && signs.header->reranks && signs.is_asked_for_vectors && !signs.is_given_pooling)
    notes.push_back(
        fmt::format("{} is a reranker, which most builds serve only with --reranking", model.label));
  Strings dropped = plan.given ? plan.list : Strings();
  checks.narrow_to(plan, *kind);
  std::erase_if(dropped, [&](const std::string& it) { return plan.includes(it); });
  const char* why = plan.embeds ? "it serves embeddings or reranking, not chat" : "it is a chat model";
  if (plan.list.empty())
    notes.push_back(fmt::format("skipped {}: {}", model.label, why));
  else if (!dropped.empty())
    notes.push_back(fmt::format("skipped {} with {}: {}", join(dropped, ", "), model.label, why));
  if (plan.embeds && !signs.is_asked_for_vectors) add_vectors_flag(model, signs);
  return !plan.list.empty();
}

}  // namespace bracket
