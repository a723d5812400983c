#include "checks/spec/run.hpp"

#include <fmt/core.h>

#include "check/timed_sample.hpp"
#include "checks/spec/timing_log.hpp"
#include "command/drafting.hpp"
#include "command/server_flags.hpp"
#include "server/log.hpp"
#include "util/clock.hpp"
#include "util/interrupt.hpp"
#include "util/text.hpp"
#include "workload/prompt.hpp"
#include "workload/repetition.hpp"

namespace bracket {
namespace {

constexpr int k_warm_up_reply = 16;
constexpr int k_greedy_reply = 128;
constexpr std::string_view k_greedy_prompt = "Describe how a lighthouse keeper of 1900 spent a winter day.";
// The timings can reach the log after the reply has ended. A log that has stayed silent once gets less time.
constexpr double k_log_wait_s = 3;
constexpr double k_short_log_wait_s = 0.1;

// One arm's requests.
class TaskTimer {
 public:
  TaskTimer(CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_request(arm.side->url ? DraftRequest() : draft_request(arm.side->command, current_environment())) {}

  void warm_up() {
    m_context.show(side() + ": warm-up");
    guarded([&] {
      m_template_tokens = count("a");
      const PromptName name{plan().seed, "spec warm-up" + own_suffix()};
      ask({.messages = {{"user", PromptText(name, "").with_body(400)}}, .max_tokens = k_warm_up_reply}, 400);
    });
  }

  void measure(const Workload& workload, int repetition) {
    m_context.show(fmt::format("{}: {}", side(), workload_name(workload)));
    const double start = m_context.clock();
    const PromptName name{plan().seed,
                          fmt::format("{}/{}/{}{}", m_context.bracket.number, workload_name(workload),
                                      repetition, own_suffix()),
                          ++m_prompts};
    m_sample = {.launch = m_arm.launch,
                .bracket = m_context.bracket.number,
                .workload = workload,
                .repetition = repetition,
                .prompt_id = name.id};
    guarded([&] {
      const std::string prompt = prompt_for(workload, repetition, name);
      if (m_arm.props.context > 0 && m_sample.sent_tokens + workload.generated >= m_arm.props.context)
        throw RunError(
            fmt::format("the task and its reply do not fit the context of {} tokens", m_arm.props.context));
      m_sample.log_offset = m_arm.server->log_size();
      m_sample.at_s = m_context.clock();
      const auto seed = static_cast<std::uint32_t>(Random(name.seed, name.id).next() >> 33U);
      const Reply reply =
          ask({.messages = {{"user", prompt}}, .max_tokens = workload.generated, .seed = seed},
              m_sample.sent_tokens);
      judge_sample(m_sample, reply, {m_template_tokens, m_arm.props.context});
      if (m_sample.validity == Validity::valid) describe_drafting(reply, prompt);
    });
    m_sample.cost_s = m_context.clock() - start;
    if (!interrupted() || m_sample.validity == Validity::valid) m_context.folder.append(m_sample);
  }

  // Once a side, and after all that is timed.
  void finish() {
    if (find_greedy_text(m_context.run(), side(), m_context.model.label) != nullptr) return;
    if (m_request.uses_draft_model && m_arm.has_drafted &&
        contains(read_log(m_arm.server->log()), k_checkpoints_line)) {
      m_context.folder.append(Finding{
          Severity::warning, "acceptance_overstated",
          fmt::format(
              "{} drafts for {} from checkpoints. Some builds, such as b9222, then count replayed tokens as "
              "accepted, so trust its speed and not its acceptance",
              side(), m_context.model.label)});
    }
    GreedyText text{m_arm.launch};
    guarded([&] {
      if (!plan().compares()) return;
      const Reply reply = ask({.messages = {{"user", std::string(k_greedy_prompt)}},
                               .max_tokens = k_greedy_reply,
                               .greedy = true},
                              100);
      if (reply.ok())
        text.tokens = tokenize(m_arm.server->endpoint(), std::string(trim(reply.reasoning + reply.content)),
                               false, limit_s(0));
    });
    m_context.folder.append(std::move(text));
  }

 private:
  const Plan& plan() const { return m_context.plan(); }
  const std::string& side() const { return m_arm.side->label; }
  double limit_s(int tokens) const { return quick_call_limit_s(plan().limits, tokens); }
  // b5649 drafts only for a prompt that may be cached. Each is new all the same, and its reply is checked for
  // reuse.
  Reply ask(ChatRequest request, int tokens) {
    request.cache_prompt = true;
    return send(m_arm, request, tokens, plan().limits);
  }

  // Launched servers are new each time, so the arms of a bracket get the same prompts. A URL is one process
  // for good.
  std::string own_suffix() const {
    return m_arm.side->url ? fmt::format("/{:x}.{}", m_context.run().manifest.salt, m_arm.launch) : "";
  }

  void guarded(const std::function<void()>& work) { guard_sample(m_arm, m_sample, work); }

  int count(std::string text) {
    const Endpoint& endpoint = m_arm.server->endpoint();
    const double limit = limit_s(static_cast<int>(text.size()));
    return static_cast<int>(
        tokenize(endpoint, apply_template(endpoint, {.messages = {{"user", std::move(text)}}}, limit), true,
                 limit)
            .size());
  }

  // The earlier samples that this very process has served.
  std::vector<const Sample*> history() const {
    std::vector<const Sample*> samples;
    for (const auto& sample : m_context.run().samples) {
      const Launch& launch = m_context.run().launch(sample.launch);
      const bool is_same_url = m_arm.side->url && launch.command == m_arm.server->command() &&
                               launch.model == m_context.model.label;
      if (sample.workload.is_task() && (sample.launch == m_arm.launch || is_same_url))
        samples.push_back(&sample);
    }
    return samples;
  }

  std::uint64_t draw_for(const Workload& workload, int repetition) const {
    if (m_arm.side->url) {
      const auto earlier = history();
      return m_context.run().manifest.salt + std::ranges::count_if(earlier, [&](const Sample* it) {
               return it->workload.task == workload.task;
             });
    }
    std::uint64_t in_bracket = 0;
    std::uint64_t ahead = 0;
    for (const Batch& batch : find_schedule(m_context.run(), m_context.model.label)->batches) {
      if (batch.workload == workload) ahead = in_bracket;
      if (batch.workload.task == workload.task) in_bracket += batch.repetitions;
    }
    return (m_context.bracket.number - 1) * in_bracket + ahead + repetition;
  }

  std::string prompt_for(const Workload& workload, int repetition, const PromptName& name) {
    const auto& tasks = m_context.inputs.tasks;
    const Task& task = *std::ranges::find_if(tasks, [&](const Task& it) { return it.name == workload.task; });
    // The number comes first, so that no two prompts share more than the template.
    std::string prompt = fmt::format("{}. {}", 100 + Random(name.seed, name.id).below(900),
                                     draw_prompt(task, name.seed, draw_for(workload, repetition)));
    m_sample.sent_tokens = count(prompt);
    constexpr int k_least_filler = 128;
    if (workload.prompt < m_sample.sent_tokens + k_least_filler) return prompt;
    PromptText text(name, m_context.inputs.corpus,
                    "Those were old notes. Now for something else:\n\n" + prompt);
    SizedPrompt sized = size_prompt(text, workload.prompt,
                                    4 * static_cast<std::size_t>(workload.prompt - m_sample.sent_tokens),
                                    [&](std::string content) { return count(std::move(content)); });
    m_sample.sent_tokens = sized.tokens;
    return std::move(sized.text);
  }

  void describe_drafting(const Reply& reply, const std::string& prompt) {
    Drafting& drafting = m_sample.drafting.emplace(Drafting{reply.reasoning + reply.content});
    drafting.loops = is_looping(drafting.text);
    drafting.forced = has_flag(m_arm.side->command.args, {"--ignore-eos"}) ||
                      contains(m_context.checks().extra_body, R"("ignore_eos":true)") ||
                      variable(m_arm.props.settings, "ignore_eos") == "true";
    drafting.longest_gap_ms = 1000 * reply.longest_gap_s;
    if (m_arm.server->is_launched()) read_own_log(drafting);
    if (!reply.timings->accepted_by_depth.empty()) drafting.by_position.clear();
    for (const int accepted : reply.timings->accepted_by_depth)
      drafting.by_position.push_back(1.0 * accepted / m_sample.steps());

    if (m_sample.drafts().drafted == 0 || !(m_request.remembers || m_arm.side->url)) return;
    // Behind a URL the drafter is unknown, so there it must also have done better than before.
    const auto yield = [](const Sample& it) { return 1.0 * it.predicted_n / it.steps(); };
    std::vector<std::string_view> earlier;
    for (const Sample* sample : history()) {
      if (sample->drafting && (m_request.remembers || yield(m_sample) > 1.15 * yield(*sample)))
        earlier.emplace_back(sample->drafting->text);
    }
    if (!repeats_earlier(drafting.text, prompt, earlier)) return;
    m_sample.validity = Validity::remembered;
    m_sample.detail = "most of its text was in an earlier reply of the same server";
  }

  void read_own_log(Drafting& drafting) {
    const double start = now_s();
    std::optional<LoggedRequest> logged;
    while (true) {
      logged = find_logged(read_log(m_arm.server->log(), m_sample.log_offset), m_sample);
      const bool drafted_nothing = logged && logged->is_whole() && m_sample.drafted == 0;
      if ((logged && logged->drafts) || (drafted_nothing && !m_request.is_made) || interrupted() ||
          now_s() - start > (drafted_nothing ? k_short_log_wait_s : m_log_wait_s))
        break;
      pause_for(0.005);
    }
    if (logged && logged->is_whole() && (logged->drafts || m_sample.drafted == 0)) {
      drafting.logged = logged->drafts.value_or(DraftCounts());
      drafting.by_position = logged->by_position;
      return;
    }
    drafting.log_problem = !logged               ? "it has no timings for the request"
                           : !logged->is_whole() ? "a line cannot be read"
                                                 : "it has no line for acceptance";
    m_log_wait_s = k_short_log_wait_s;
  }

  CheckContext& m_context;
  Arm& m_arm;
  DraftRequest m_request;
  int m_template_tokens = 0;
  std::size_t m_prompts = 0;
  double m_log_wait_s = k_log_wait_s;
  Sample m_sample;
};

}  // namespace

void run_spec(CheckContext& context) {
  if (context.bracket.batches.empty() || !context.bracket.batches.back().workload.is_task()) return;
  std::vector<TaskTimer> timers;
  timers.reserve(context.arms.size());
  for (Arm& arm : context.arms) {
    if (context.all_up()) timers.emplace_back(context, arm).warm_up();
  }
  std::size_t pairs = 0;
  for (const Batch& batch : context.bracket.batches) {
    for (int repetition = 0; batch.workload.is_task() && repetition < batch.repetitions;
         ++repetition, ++pairs) {
      for (std::size_t i = 0; i < timers.size() && context.all_up(); ++i)
        timers[pairs % 2 == 0 ? i : timers.size() - 1 - i].measure(batch.workload, repetition);
    }
  }
  for (auto& timer : timers) {
    if (context.all_up()) timer.finish();
  }
}

}  // namespace bracket
