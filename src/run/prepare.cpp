#include "run/prepare.hpp"

#include "check/exchange.hpp"
#include "command/drafting.hpp"
#include "run/connect.hpp"
#include "server/help.hpp"
#include "server/invocation.hpp"
#include "util/json.hpp"

namespace bracket {
namespace {

// A running server shows neither its flags nor its file, so it is asked. Rerankers give vectors too.
bool runs_vectors_only(const Plan& plan, const Model& model) {
  const Side& side = plan.baseline();
  if (!side.url || model.checks.embeds) return false;
  Arm arm = make_arm(plan, side, served_model(side, model));
  const Client client{arm, Phase::connect, Excused::everything};
  const double limit_s = std::min(plan.limits.silence_s, 10.0);
  const Fetched vectors = client.post("/v1/embeddings", {{"input", "Hello"}}, limit_s);
  if (!vectors.ok() || !contains(vectors.body, "\"embedding\"")) return false;
  // Older builds abort when a reranker is asked to chat.
  if (client.post("/v1/rerank", {{"query", "Hello"}, {"documents", Strings{"Hello"}}}, limit_s).ok())
    return true;
  return client.chat({.messages = {{"user", "Hello"}}, .max_tokens = 1}, Timeouts{limit_s, limit_s}).refused;
}

}  // namespace

void spell_mtp_flags(Plan& plan, const Environment& outer) {
  std::map<std::string, std::string> helps;
  const auto spell = [&](std::vector<Side>& sides) {
    for (auto& side : sides) {
      if (!side.command.mtp_depth) continue;
      const std::string build = side.is_local() ? side.command.program : command_line(side.command);
      if (side.command.mtp_depth > 0 && !helps.contains(build)) helps[build] = help_of(side.command, outer);
      spell_mtp_depth(side, side.command.mtp_depth > 0 ? helps[build] : "", outer);
    }
  };
  spell(plan.sides);
  for (auto& model : plan.models) spell(model.sides);
}

AllInputs prepare(const CheckList& checks, Plan& plan) {
  AllInputs inputs;
  for (auto& model : plan.models) {
    check_model_files(plan, model);
    if (plan.models.size() == 1 && !model.checks.given && runs_vectors_only(plan, model))
      checks.narrow_to(model.checks, ModelKind::vectors);
    Inputs own = load_inputs(checks, model.checks);
    if (model.label.empty()) model.label = ask_model_name(plan);
    inputs[model.label] = std::move(own);
  }
  spell_mtp_flags(plan, current_environment());
  return inputs;
}

}  // namespace bracket
