// The wait for a picture, in every bracket.
#include <cmath>

#include "base/json.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "checks/vision/vision.hpp"
#include "harness/budget.hpp"
#include "harness/exchange.hpp"
#include "harness/timed_sample.hpp"
#include "llama/media/media.hpp"

namespace bracket {
namespace {

constexpr int k_timed_side = 768;
constexpr int k_timed_tokens = 1500;  // about as long as the encoder and its tokens take

// That is known only once the first case has run, and so after the workload is planned.
bool is_too_slow_to_time(const RunView& view) {
  constexpr int k_usual_pictures = 12;  // a side, in all
  return k_usual_pictures * first_scene_s(view) / 2 > side_share_s(view.plan(), 0.15);
}

// The cases tell of a picture that the baseline fails too.
bool is_left_untimed(const RunView& view) {
  const auto own = filtered(view.records<Sample>(view.baseline()),
                            [](const Sample* it) { return it->workload.check == k_vision; });
  return is_too_slow_to_time(view) || (!own.empty() && !has(mapped(own, &Sample::validity), Validity::valid));
}

double picture_cost_s(const Run& run, const std::string& side, const std::string& model,
                      const Workload& workload) {
  if (is_left_untimed({run, model})) return 0;
  return sample_cost_s(run, side, model, workload)
      .value_or(pace_of(run, side, model).prefill(k_timed_tokens));
}

void fit_pictures(Fitting& fitting) {
  const RunView view{fitting.run, fitting.first.model};
  if (!takes(view, view.baseline(), "images") || view.plan().is_quick) return;
  const Workload workload = picture_workload({k_timed_side});
  if (!is_chosen(view.check_plan().cases, k_vision, workload.name)) return;
  const double share = view.check_plan().includes("speed") ? 0.2 : 1;
  for (const int repetitions : {3, 1}) {
    // One more warms the encoder up.
    if (!fits_budget(fitting, {{workload, repetitions + 1}}, fitting.brackets, share)) continue;
    fitting.schedule.batches.insert(fitting.schedule.batches.begin(), {workload, repetitions});
    return;
  }
  fitting.schedule.notes.emplace_back("the budget leaves no time to measure the wait for a picture");
}

// Each picture has a colour of its own, so that no cache knows it.
Sample time_picture(CheckContext& context, Arm& arm, const Workload& workload, int repetition) {
  Sample sample{.launch = arm.launch,
                .bracket = context.bracket.number,
                .workload = workload,
                .repetition = repetition,
                .prompt_id = fmt::format("{}/{}/{}{}", context.bracket.number, workload.name, repetition,
                                         context.visit(arm))};
  context.show(arm, workload.name);
  Random random(context.plan().seed, sample.prompt_id);
  Picture picture{workload.as<PictureWorkload>().side,
                  workload.as<PictureWorkload>().side,
                  k_white,
                  "*",
                  k_black,
                  PictureFormat::jpeg};
  for (auto& channel : picture.ink) channel = static_cast<std::uint8_t>(random.below(256));
  const Json message = {{"role", "user"},
                        {"content", {picture_part(picture), text_part("Describe this picture.")}}};
  const std::string body = body_for(
      arm, {{"messages", {message}}, {"max_tokens", 1}, {"temperature", 0}, {"cache_prompt", false}});
  sample.at_s = context.clock();
  const Fetched fetched =
      Client{arm, Phase::timed}.fetch(k_chat_path, body, prefill_limit_s(arm, 2 * k_timed_tokens));
  sample.cost_s = fetched.result.seconds;
  sample.first_token_ms = sample.total_ms = 1000 * fetched.result.seconds;
  sample.validity = fetched.ok() ? Validity::valid : Validity::failed;
  if (!fetched.ok()) sample.detail = failure_text(fetched);
  return sample;
}

void time_pictures(CheckContext& context) {
  if (is_left_untimed(context.view())) return;
  for (const Batch& batch : context.batches()) {
    for (int repetition = -1; repetition < batch.repetitions; ++repetition) {
      context.alternate(std::max(repetition, 0), [&](std::size_t i) {
        if (!takes(context.view(), context.arms[i].label(), "images")) return;
        Sample sample = time_picture(context, context.arms[i], batch.workload, repetition);
        if (repetition >= 0) context.record(std::move(sample));
      });
    }
  }
}

std::vector<CellSource> picture_cells(const Run& run, const std::string& model, const Strings& sides) {
  if (is_left_untimed({run, model})) return {};
  const auto samples = std::make_shared<SamplesByLaunch>(usable_samples(run, model));
  std::vector<CellSource> sources;
  for (const auto& side : filtered(sides, [&](const std::string& it) {
         return takes({run, model}, it, "images");
       })) {
    for (const auto& workload : workloads_of(run, model, k_vision)) {
      Cell cell = sample_cell(run, side, workload, Metric::ttft, true);
      cell.in_history = cell.is_rough = true;
      cell.caption = ", the wait for a picture";
      sources.push_back({std::move(cell), [=](int launch) {
                           const auto own =
                               filtered((*samples)[static_cast<std::size_t>(launch)],
                                        [&](const Sample* it) { return it->workload == workload; });
                           return mapped(own, [](const Sample* it) {
                             return Reading{it->repetition, -std::log(it->total_ms)};
                           });
                         }});
    }
  }
  return sources;
}

}  // namespace

Workload picture_workload(const PictureWorkload& sizes) {
  return {.check = k_vision, .name = fmt::format("image{0}x{0}", sizes.side), .sizes = sizes};
}

void note_slow_encoder(const Assessment& assessment) {
  if (is_too_slow_to_time(assessment))
    assessment.inform(FindingCode::workload_fitted,
                      "a picture takes about {}, so that wait was not timed; raise --budget for it",
                      format_seconds(first_scene_s(assessment) / 2));
}

Timed timed_encoder() {
  return {.fit = fit_pictures,
          .run = time_pictures,
          .cost_s = picture_cost_s,
          .cells = picture_cells,
          .gated_cells =
              [](const Run& run, const std::string& model, const std::string& /*side*/) {
                return is_left_untimed({run, model})
                           ? 0
                           : static_cast<int>(workloads_of(run, model, k_vision).size());
              },
          .shares_noise = [](const Cell& /*peer*/, const Cell& /*cell*/) { return false; }};
}

}  // namespace bracket
