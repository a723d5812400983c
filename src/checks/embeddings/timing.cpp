#include <cmath>

#include "base/pauses.hpp"
#include "checks/embeddings/embeddings.hpp"
#include "checks/embeddings/requests.hpp"
#include "harness/costs.hpp"
#include "harness/prompt_settings.hpp"
#include "harness/timed_sample.hpp"
#include "llama/requests/prose.hpp"

namespace bracket {
namespace {

double embedding_cost_s(const Run& run, const std::string& side, const std::string& model,
                        const Workload& workload) {
  const auto& sizes = workload.as<EmbeddingWorkload>();
  const auto* info = first_record<EmbedderInfo>(run, side, model);
  return sample_cost_s(run, side, model, workload)
      .value_or(info == nullptr ? 0 : info->text_s * sizes.texts * sizes.bytes / k_short_texts.bytes);
}

// A request is over in a moment beside a launch, so an arm gets as many as make some seconds.
void fit_embeddings(Fitting& fitting) {
  const Plan& plan = fitting.run.plan();
  const std::string& model = fitting.first.model;
  const auto* info = first_record<EmbedderInfo>(fitting.run, plan.baseline().label, model);
  const auto& prompts = plan.checks(model).settings.get<PromptSettings>();
  std::vector<Batch> batches;
  for (EmbeddingWorkload sizes : {k_short_texts, k_long_texts}) {
    if (sizes.bytes == k_long_texts.bytes && !info->takes_long_texts) continue;
    sizes.reranks = info->output == EmbedderOutput::score;
    const Workload workload = embedding_workload(sizes);
    const double affordable =
        1 / std::max(embedding_cost_s(fitting.run, plan.baseline().label, model, workload), 1e-3);
    batches.push_back({workload, prompts.repetitions_given
                                     ? prompts.repetitions
                                     : 2 * static_cast<int>(std::clamp(affordable, 2.0, 16.0))});
  }
  fitting.schedule.batches.insert(fitting.schedule.batches.begin(), batches.begin(), batches.end());
}

std::vector<CellSource> embedding_cells(const Run& run, const std::string& model, const Strings& sides) {
  const auto samples = std::make_shared<SamplesByLaunch>(usable_samples(run, model));
  std::vector<CellSource> sources;
  for (const auto& side : sides) {
    for (const auto& workload : workloads_of(run, model, k_embeddings)) {
      for (const bool is_rate : {true, false}) {
        Cell cell = sample_cell(run, side, workload, is_rate ? Metric::throughput : Metric::latency, is_rate);
        cell.unit = is_rate ? Unit::texts_per_s : Unit::ms;
        cell.higher_is_better = cell.in_history = is_rate;
        const double amount = is_rate ? 1000.0 * workload.as<EmbeddingWorkload>().texts : 1;
        sources.push_back({std::move(cell), [=](int launch) {
                             std::vector<Reading> readings;
                             for (const Sample* it : (*samples)[static_cast<std::size_t>(launch)]) {
                               if (it->workload == workload)
                                 readings.push_back({it->repetition, std::log(amount / it->total_ms)});
                             }
                             return readings;
                           }});
      }
    }
  }
  return sources;
}

// Round 0 is the warm-up.
void time_request(CheckContext& context, Arm& arm, const Workload& workload, int round) {
  const auto* info = first_record<EmbedderInfo>(context.run(), arm.label(), context.model.label);
  Sample sample{.launch = arm.launch,
                .bracket = context.bracket.number,
                .workload = workload,
                .repetition = round - 1,
                .prompt_id = fmt::format("{}/{}/{}{}", context.bracket.number, workload.name, round,
                                         context.visit(arm)),
                .at_s = context.clock()};
  context.show(arm, fmt::format("{}, request {}", workload.name, round));
  const double paused_before_s = paused_s();
  const EmbeddingReply reply =
      embed({arm, round == 0 ? Phase::warm_up : Phase::timed}, info->output,
            {timed_texts(workload.as<EmbeddingWorkload>(), context.plan().seed, sample.prompt_id),
             plain_question(round)});
  sample.total_ms = 1000 * reply.http.seconds;
  sample.cost_s = context.clock() - sample.at_s;
  sample.detail = reply.error;
  sample.validity = reply.error.empty() ? Validity::valid : Validity::failed;
  if (round > 0 && paused_s() == paused_before_s) context.record(std::move(sample));
}

}  // namespace

Workload embedding_workload(const EmbeddingWorkload& sizes) {
  return {.check = k_embeddings,
          .name = fmt::format("{} {}x{}B", sizes.reranks ? "rerank" : "embed", sizes.texts, sizes.bytes),
          .sizes = sizes};
}

Strings timed_texts(const EmbeddingWorkload& sizes, std::uint64_t seed, const std::string& id) {
  Random random(seed, id);
  Strings texts(static_cast<std::size_t>(sizes.texts));
  for (std::string& text : texts) {
    text = opener(random.below(opener_count())) + " ";
    append_prose(text, static_cast<std::size_t>(sizes.bytes), random);
    text.resize(utf8_floor(text, static_cast<std::size_t>(sizes.bytes)));
  }
  return texts;
}

void time_embeddings(CheckContext& context) {
  for (const Batch& batch : context.batches()) {
    for (int round = 0; round <= batch.repetitions; ++round)
      context.alternate(
          round, [&](std::size_t i) { time_request(context, context.arms[i], batch.workload, round); });
  }
}

Timed timed_embeddings() {
  return {.fit = fit_embeddings,
          .run = time_embeddings,
          .cost_s = embedding_cost_s,
          .cells = embedding_cells,
          .gated_cells =
              [](const Run& run, const std::string& model, const std::string& /*side*/) {
                return static_cast<int>(workloads_of(run, model, k_embeddings).size());
              },
          .shares_noise = [](const Cell& peer, const Cell& /*cell*/) { return peer.gated; }};
}

}  // namespace bracket
