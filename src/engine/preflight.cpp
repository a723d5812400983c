#include "engine/preflight.hpp"

#include "harness/budget.hpp"
#include "harness/exchange.hpp"
#include "harness/health/watch.hpp"
#include "harness/prompt_settings.hpp"
#include "llama/command_line/side.hpp"
#include "llama/requests/prompt.hpp"
#include "llama/server/gpu.hpp"
#include "llama/server/libraries.hpp"

namespace bracket {
namespace {

constexpr int k_probe_reply = 16;
constexpr int k_most_tries = 4;
constexpr int k_most_probes = 16;
constexpr double k_longest_probe_s = 4;
constexpr int k_longest_probe = 32768;
// Below a full batch, the cost per token says more about batching than about attention.
constexpr int k_full_batch = 512;

struct Timing {
  double tokens = 0;
  double token_s = 0;
  double decode_s = 0;

  double prompt_s() const { return tokens * token_s; }
};

std::optional<Timing> time_request(Arm& arm, const Manifest& manifest, const CheckPlan& checks,
                                   const Inputs& inputs, std::size_t bytes, int number) {
  const PromptName name{manifest.plan.seed,
                        fmt::format("preflight/{:x}/{}/{}", manifest.salt, arm.launch, number),
                        manifest.salt + static_cast<std::size_t>(number)};
  const ChatRequest request{.messages = {{"user", PromptText(name, inputs.corpus).with_body(bytes)}},
                            .max_tokens = k_probe_reply,
                            .ignore_eos = true};
  Reply reply;
  // One stray error must not write the side off. It is counted all the same.
  for (int tries = 0; tries < k_most_tries; ++tries) {
    reply = Client{arm, Phase::preflight}.chat(request, static_cast<int>(bytes));
    if (reply.ok() || !arm.is_up() || !is_server_error(reply.transport, reply.status)) break;
  }
  // A check that takes any server needs no timings, and expects a busy one to refuse.
  const bool is_busy = reply.status == 429 || reply.status == 503;
  if (checks.takes_any_server() && is_busy) return number == 0 ? std::optional(Timing()) : std::nullopt;
  const bool will_do = checks.takes_any_server()
                           ? reply.ok() || (!reply.refused && !reply.finish_reason.empty())
                           : reply.ok() && reply.timings;
  if (!will_do) {
    // A longer probe that is refused only ends the probing: the timed requests will show it.
    if (number > 0) return std::nullopt;
    // A wrong key is not the build's failure to serve.
    if (arm.side->url && (reply.status == 401 || reply.status == 403))
      arm.fail(Ending::failed_to_start,
               fmt::format("answered {}; give its key with --api-key or --api-key-file", reply.error));
    arm.fail(Ending::failed_request, reply.ok()
                                         ? "sent no timings, as llama-server always does"
                                         : (reply.refused ? "answered " : "broke off: ") + reply.error);
    return std::nullopt;
  }
  // Our clock says how long things take; the server's would miss a queue, or a network.
  const Timings timings =
      reply.timings.value_or(Timings{.prompt_n = static_cast<int>(bytes / 4),
                                     .predicted_n = reply.completion_tokens.value_or(k_probe_reply)});
  const double tokens = std::max(reply.prompt_tokens.value_or(timings.prompt_n), 1);
  const double first_s = reply.first_token_s.value_or(reply.total_s);
  return Timing{tokens, first_s / tokens, (reply.total_s - first_s) / std::max(timings.predicted_n - 1, 1)};
}

// A prompt's time may be mostly a cost for each batch or request, as when experts are copied to the GPU, so
// the rate comes from what the second of two prompts took on top.
Pace pace_from(const Timing& earlier, const Timing& last) {
  Pace pace{.prefill_s = last.token_s};
  if (earlier.tokens >= k_full_batch && last.tokens > earlier.tokens && last.token_s > earlier.token_s) {
    const double growth = (last.token_s - earlier.token_s) / (last.tokens - earlier.tokens);
    pace.prefill_s = std::max(last.token_s - growth * last.tokens, last.token_s / 10);
    pace.slowing = 2 * (last.token_s / pace.prefill_s - 1) / last.tokens;
  } else if (earlier.tokens > 0 && last.tokens >= 1.4 * earlier.tokens) {
    const double added_s = (last.prompt_s() - earlier.prompt_s()) / (last.tokens - earlier.tokens);
    pace.prefill_s = std::clamp(added_s, last.token_s / 10, last.token_s);
    pace.prompt_s = last.prompt_s() - pace.prefill_s * last.tokens;
  }
  pace.decode_s = last.decode_s / (1 + pace.slowing * last.tokens);
  return pace;
}

// By how much to lengthen the next probe. Up to a full batch, and while its time is mostly not for its
// tokens, a probe says too little of a long prompt, so the next may cost `patience` times as much.
double growth_after(const Timing& earlier, const Timing& last, double most_tokens, double affordable_s,
                    double patience) {
  const Pace pace = pace_from(earlier, last);
  const bool is_telling = last.tokens >= k_full_batch && pace.prompt_s < last.prompt_s() / 4;
  const double limit_s = is_telling ? affordable_s / 2 : patience * affordable_s / 2;
  const double growth = std::min({4.0, most_tokens / last.tokens, limit_s / (pace.prefill_s * last.tokens)});
  // It takes two lengths to tell a fixed cost from a rate.
  return earlier.tokens * 1.4 > last.tokens || earlier.tokens == 0
             ? std::max(growth, std::min(2.0, most_tokens / last.tokens))
             : growth;
}

// Of the GPUs that some launched side can see.
Strings gpu_holders(const Plan& plan) {
  std::vector<Environment> environments;
  for (const auto& model : plan.models) {
    for (const auto& side : plan.sides_for(model)) {
      if (side.is_local())
        add_once(environments, gpu_variables(server_environment(side.command, current_environment())));
    }
  }
  const auto processes = environments.empty() ? std::vector<GpuProcess>() : query_gpu_processes();
  const auto gpus = processes.empty() ? std::vector<Gpu>() : query_gpus();
  Strings holders;
  for (const auto& env : environments) {
    for (const auto& process : processes) {
      if (runs_on(process, visible_gpus(gpus, env))) add_once(holders, describe(process));
    }
  }
  return holders;
}

}  // namespace

std::vector<Finding> inspect_sides(const Plan& plan) {
  std::vector<Finding> findings = mapped(plan.warnings, [](const std::string& it) {
    return Finding{Severity::warning, FindingCode::input_doubtful, it};
  });
  std::vector<Command> inspected;
  for (const auto& model : plan.models) {
    for (const auto& side : plan.sides_for(model)) {
      // Flags have no say in which libraries are loaded, and a sweep has many sides to a build.
      const Command& command = side.command;
      const Command loading{
          .env = {{"LD_LIBRARY_PATH", variable(server_environment(command, {}), "LD_LIBRARY_PATH")}},
          .program = command.program,
          .prefers_own_libraries = command.prefers_own_libraries};
      if (!side.is_local() || has(inspected, loading)) continue;
      inspected.push_back(loading);
      for (const auto& problem : check_libraries(command, current_environment())) {
        if (side.live && !side.live->build_id.empty() && !problem.prevents_start)
          continue;  // we have moved it
        findings.push_back({problem.prevents_start ? Severity::error : Severity::warning,
                            FindingCode::library_path, fmt::format("{}: {}", side.label, problem.message)});
      }
    }
  }
  const Strings holders = gpu_holders(plan);
  if (!holders.empty()) {
    findings.push_back({Severity::warning, FindingCode::gpu_busy,
                        fmt::format("the GPU is held by {}. With less free memory --fit quietly offloads "
                                    "less; stop them for a fair run",
                                    join(holders, ", "))});
  }
  return findings;
}

std::optional<Pace> try_requests(Arm& arm, const Manifest& manifest, const CheckPlan& checks,
                                 const Inputs& inputs, bool is_on_gpu) {
  const Plan& plan = manifest.plan;
  std::size_t bytes = 100;
  auto last = time_request(arm, manifest, checks, inputs, bytes, 0);
  if (!last) return std::nullopt;
  // On a slow machine, a few short requests would use up a tight limit.
  const double request_s = last->prompt_s() + k_probe_reply * last->decode_s;
  const bool is_hurried = plan.budget_is_limit && request_s > side_share_s(plan, 0.02);
  if (plan.compares() && !checks.takes_any_server() && !is_hurried)
    probe_streaming(arm, Phase::preflight, 0, plan.is_quick || checks.needs.stand_in);
  if (!arm.is_up()) return std::nullopt;
  if (!checks.needs.timed_arms || last->tokens == 0) return pace_from({}, *last);

  const double affordable_s =
      std::min(k_longest_probe_s,
               plan.budget_s / 25 /
                   static_cast<double>(plan.models.size() * std::max<std::size_t>(plan.sides.size(), 2)));
  const auto& prompts = checks.settings.get<PromptSettings>();
  double most =
      std::min(std::ranges::max(prompts.prompt_tokens) + std::ranges::max(prompts.depths), k_longest_probe);
  if (arm.props.context > 0) most = std::min(most, arm.props.context / 2.0);
  const double patience = plan.budget_is_limit ? std::clamp(plan.budget_s / 75, 2.0, 8.0) : 8;
  Timing earlier;
  bool is_steady = !is_on_gpu;
  // The first request was cold, so there is always a second, and the first is not held against it.
  for (int number = 1; number < k_most_probes; ++number) {
    const double growth = growth_after(earlier, *last, most, affordable_s, patience);
    const bool is_last = growth < 1.5 && number > 1;
    if (is_last && (is_steady || 1.5 * last->tokens > most)) break;
    if (!is_last && (number > 1 || !is_hurried))
      bytes = static_cast<std::size_t>(static_cast<double>(bytes) * std::max(growth, 1.0));
    const auto next = time_request(arm, manifest, checks, inputs, bytes, number);
    if (!next) break;
    // A GPU compiles its kernels for each new size of batch, so a probe that seems too slow is sent again.
    if (is_last) {
      is_steady = 1.5 * next->token_s > last->token_s;
      if (!is_steady) earlier = Timing();
      if (next->token_s < last->token_s) last = next;
      continue;
    }
    // A server that cuts prompts short would be sent ever longer ones, up to gigabytes.
    if (number > 1 && next->tokens <= last->tokens) break;
    earlier = number == 1 ? Timing() : *last;
    last = next;
    if (is_hurried && !is_on_gpu && last->prompt_s() > affordable_s / 2) break;
  }
  if (!arm.is_up()) return std::nullopt;
  return pace_from(earlier, *last);
}

}  // namespace bracket
