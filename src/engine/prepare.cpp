#include "engine/prepare.hpp"

#include "base/json.hpp"
#include "engine/connect.hpp"
#include "harness/exchange.hpp"

namespace bracket {
namespace {

// A running server shows neither its flags nor its file, so it is asked. Rerankers give vectors too.
bool runs_vectors_only(const Plan& plan, const Model& model) {
  const Side& side = plan.baseline();
  if (!side.url || model.checks.embeds) return false;
  Arm arm = make_arm(plan, side, served_model(side, model));
  const Client client{arm, Phase::connect, Excused::everything};
  const double limit_s =
      find_route_to_model(arm) ? plan.limits.load_s : std::min(plan.limits.silence_s, 10.0);
  const Fetched vectors = client.post("/v1/embeddings", {{"input", "Hello"}}, limit_s);
  if (!vectors.ok() || !contains(vectors.body, "\"embedding\"")) return false;
  // Older builds abort when a reranker is asked to chat.
  if (client.post("/v1/rerank", {{"query", "Hello"}, {"documents", Strings{"Hello"}}}, limit_s).ok())
    return true;
  return client.chat({.messages = {{"user", "Hello"}}, .max_tokens = 1}, Timeouts{limit_s, limit_s}).refused;
}

// In a roster of the user's own making, that is an error.
void leave_out_missing_models(Plan& plan) {
  std::vector<Model> sound;
  Strings faults;
  for (const Model& model : plan.models) {
    try {
      check_model_files(plan, model);
      sound.push_back(model);
    } catch (const InputError& error) {
      if (!model.is_imported) throw;
      plan.leave_out({model.label, faults.emplace_back(error.what())});
    }
  }
  if (sound.empty()) throw InputError(faults[0]);
  plan.keep_only(std::move(sound));
}

}  // namespace

void prepare(const CheckList& checks, Plan& plan) {
  leave_out_missing_models(plan);
  for (auto& model : plan.models) {
    if (plan.models.size() == 1 && !model.checks.given && runs_vectors_only(plan, model))
      checks.narrow_to(model.checks, ModelKind::vectors);
    load_inputs(checks, model.checks);
    if (model.label.empty()) model.label = ask_model_name(plan);
  }
}

}  // namespace bracket
