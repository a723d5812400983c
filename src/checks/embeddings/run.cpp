#include <climits>
#include "base/json.hpp"
#include "checks/embeddings/embeddings.hpp"
#include "checks/embeddings/requests.hpp"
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

Facts embed_case(Attempt& attempt, EmbedderOutput output, const EmbeddingCase& test) {
  Embedded result;
  Sent shown{path_for(output)};
  for (const EmbeddingRequest& request : test.requests) {
    EmbeddingReply reply = embed_patiently(Client{attempt.arm}, output, request, test.may_be_refused ? 1 : 3);
    if (test.may_be_refused) excuse_last_error(attempt.arm);
    if (shown.exchange.request.empty() || !reply.error.empty()) shown.exchange = std::move(reply.exchange);
    if (!reply.error.empty()) return {.problem = problem_of(reply.error), .sent = shown};
    append(result.vectors, reply.vectors);
  }
  return {.values = std::move(result), .sent = std::move(shown)};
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

Cases embedder_cases(const Known& known) {
  const auto* found = known.view ? known.view->first<EmbedderInfo>(known.view->baseline()) : nullptr;
  if (known.view && found == nullptr) return {};
  const EmbedderInfo info = found != nullptr ? *found : EmbedderInfo{.context = INT_MAX};
  return mapped(embedding_cases(info.output, info.context), [&](const EmbeddingCase& test) {
    std::size_t bytes = 0;
    for (const EmbeddingRequest& request : test.requests) bytes += join(request.texts, "").size();
    return Case{.name = test.name,
                .run = [output = info.output, test](Attempt& it) { return embed_case(it, output, test); },
                .cost_s = info.text_s * static_cast<double>(bytes) / k_short_texts.bytes,
                // The documents show how far apart two texts are, which every comparison goes by.
                .helpers = {k_documents_case},
                .core_tries = test.name == k_documents_case ? 1U : 0U};
  });
}

}  // namespace bracket
