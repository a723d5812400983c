#include "base/json.hpp"
#include "checks/embeddings/cases.hpp"
#include "checks/embeddings/embeddings.hpp"
#include "harness/health/watch.hpp"

namespace bracket {
namespace {

// One stray error is counted in the side's health, and does not decide a case.
EmbeddingReply embed_patiently(const Client& client, EmbedderOutput output, const EmbeddingRequest& request,
                               int most_tries = 3) {
  EmbeddingReply reply = embed(client, output, request);
  for (int tries = 1; tries < most_tries && has_broken(reply.http) && client.arm.is_up(); ++tries)
    reply = embed(client, output, request);
  return reply;
}

// A reranker answers /v1/embeddings too, with nonsense, so it is looked for first.
EmbedderOutput find_output(Arm& arm) {
  const Client client{arm, Phase::preflight, Excused::everything};
  const EmbeddingRequest request{{"Hello"}, "Hello"};
  if (embed_patiently(client, EmbedderOutput::score, request).http.status == 200)
    return EmbedderOutput::score;
  return contains(embed_patiently(client, EmbedderOutput::vector, request).error, "ooling type")
             ? EmbedderOutput::token_vectors
             : EmbedderOutput::vector;
}

// Older builds give a slot more tokens than an encoder has positions, and abort on a text that uses them.
int usable_context(Arm& arm) {
  const Fetched fetched =
      Client{arm, Phase::preflight, Excused::everything}.fetch("/v1/models", "", quick_call_limit_s(arm));
  const Json reply = parse_json(fetched.body).value_or(Json());
  const Json& models = member(reply, "data");
  for (const Json& model : models) {
    if (models.size() == 1 || string_at(model, "id") == arm.endpoint().model)
      return std::min(count_at(member(model, "meta"), "n_ctx_train").value_or(0), arm.props.context);
  }
  return 0;
}

void run_case(CheckContext& context, Arm& arm, EmbedderOutput output, const EmbeddingCase& test) {
  context.begin_case(arm, test.name);
  const double start_s = context.clock();
  Embedded result{arm.launch, test.name};
  SavedExchange shown;
  for (const EmbeddingRequest& request : test.requests) {
    EmbeddingReply reply = embed_patiently(Client{arm}, output, request, test.may_be_refused ? 1 : 3);
    if (test.may_be_refused) excuse_last_error(arm);
    if (shown.request.empty() || !reply.error.empty()) shown = std::move(reply.exchange);
    append(result.vectors, reply.vectors);
    result.error = reply.error;
    if (!reply.error.empty()) break;
  }
  if (!result.error.empty()) result.vectors.clear();
  // Vectors are bulky, and whether they differ is not known here.
  if (context.try_number() == 1 || !result.error.empty())
    result.evidence = context.keep_evidence(arm, test.name, path_for(output), shown);
  result.cost_s = context.clock() - start_s;
  context.record(std::move(result));
  context.revive(arm, test.name);
}

}  // namespace

void try_embedder(CheckContext& context) {
  Arm& arm = context.arms.front();
  // A candidate must do what the baseline does.
  const auto* baseline =
      first_record<EmbedderInfo>(context.run(), context.plan().baseline().label, context.model.label);
  const EmbedderOutput output = baseline != nullptr ? baseline->output : find_output(arm);
  const auto try_texts = [&](const EmbeddingWorkload& sizes, const char* id, Excused excused) {
    return embed_patiently({arm, Phase::preflight, excused}, output,
                           {timed_texts(sizes, context.plan().seed, id + context.visit(arm)), "Hello"});
  };
  const EmbeddingWorkload few{false, 4, k_short_texts.bytes};
  EmbeddingReply reply = try_texts(few, "cold", Excused::nothing);
  if (reply.error.empty()) reply = try_texts(few, "warm", Excused::nothing);
  if (reply.error.empty()) {
    // A small -ub refuses them.
    const bool takes_long_texts =
        try_texts({false, 1, k_long_texts.bytes}, "long", Excused::everything).error.empty();
    return context.record(EmbedderInfo{arm.launch, output, reply.http.seconds / few.texts, takes_long_texts,
                                       usable_context(arm)});
  }
  const bool lacks_key = arm.side->url && (reply.http.status == 401 || reply.http.status == 403);
  arm.fail(lacks_key ? Ending::failed_to_start : Ending::failed_request,
           fmt::format("failed at {}: {}{}", path_for(output), reply.error,
                       lacks_key ? "; give its key with --api-key or --api-key-file" : ""));
}

void run_embedding_cases(CheckContext& context) {
  for (Arm& arm : context.arms) {
    const auto* info =
        first_record<EmbedderInfo>(context.run(), context.plan().baseline().label, context.model.label);
    if (info == nullptr || !context.is_due<Embedded>(arm)) continue;
    for (const EmbeddingCase& test : embedding_cases(info->output, info->context)) {
      if (arm.is_up() && context.wants(test.name)) run_case(context, arm, info->output, test);
    }
    arm.case_name.clear();
  }
}

}  // namespace bracket
