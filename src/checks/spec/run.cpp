#include "base/clock.hpp"
#include "base/os/interrupt.hpp"
#include "checks/spec/spec.hpp"
#include "checks/spec/timing_log.hpp"
#include "harness/exchange.hpp"
#include "harness/timed_sample.hpp"
#include "llama/command_line/drafting.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/requests/prompt.hpp"
#include "llama/requests/repetition.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

constexpr int k_greedy_reply = 128;
constexpr std::string_view k_greedy_prompt = "Describe how a lighthouse keeper of 1900 spent a winter day.";
// The timings can reach the log after the reply has ended. A log that has stayed silent once gets less time.
constexpr double k_log_wait_s = 3;
constexpr double k_short_log_wait_s = 0.1;

// Empty for another check's workload.
std::string task_name(const Workload& workload) {
  return workload.check == k_spec ? workload.as<TaskWorkload>().task : "";
}

// One arm's requests.
class TaskTimer {
 public:
  TaskTimer(CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_request(arm.side->url ? DraftRequest() : draft_request(arm.side->command, current_environment())) {}

  void warm_up() {
    m_context.show(m_arm, "warm-up");
    guarded([&] {
      m_template_tokens = count("a");
      const PromptName name{plan().seed, "spec warm-up" + m_context.visit(m_arm)};
      ask(Phase::warm_up,
          {.messages = {{"user", PromptText(name, "").with_body(400)}}, .max_tokens = k_warm_up_reply}, 400);
    });
  }

  void measure(const Workload& workload, int repetition) {
    m_context.show(m_arm, workload.name);
    const auto& sizes = workload.as<TaskWorkload>();
    const double start = m_context.clock();
    const PromptName name{plan().seed,
                          fmt::format("{}/{}/{}{}", m_context.bracket.number, workload.name, repetition,
                                      m_context.visit(m_arm)),
                          ++m_prompts};
    m_sample = {.launch = m_arm.launch,
                .bracket = m_context.bracket.number,
                .workload = workload,
                .repetition = repetition,
                .prompt_id = name.id};
    guarded([&] {
      const std::string prompt = prompt_for(workload, repetition, name);
      if (m_arm.props.context > 0 && m_sample.sent_tokens + sizes.generated >= m_arm.props.context)
        throw RunError("the task and its reply do not fit the context of {} tokens", m_arm.props.context);
      m_sample.log_offset = m_arm.server->log_size();
      m_sample.at_s = m_context.clock();

      const Reply reply = ask(Phase::timed,
                              {.messages = {{"user", prompt}},
                               .max_tokens = sizes.generated,
                               .seed = sampler_seed(name.seed, name.id)},
                              m_sample.sent_tokens);
      judge_sample(m_sample, reply,
                   {m_sample.sent_tokens, sizes.generated, 0, m_template_tokens, m_arm.props.context});
      if (m_sample.validity == Validity::valid) describe_drafting(reply, prompt);
    });
    m_sample.cost_s = m_context.clock() - start;
    if (!interrupted() || m_sample.validity == Validity::valid) m_context.folder.append(m_sample);
  }

  // Once a side, and after all that is timed.
  void finish() {
    if (!m_arm.is_up() || m_context.view().first<GreedyText>(m_arm.label()) != nullptr) return;
    if (m_request.uses_draft_model && m_arm.has_drafted &&
        contains(read_log(m_arm.server->log()), k_checkpoints_line)) {
      m_context.folder.append(
          Finding{Severity::warning, FindingCode::acceptance_overstated,
                  fmt::format("{} drafts for {} from checkpoints. Some builds, such as b9222, then count "
                              "replayed tokens as accepted, so trust its speed and not its acceptance",
                              side(), m_context.model.label)});
    }
    GreedyText text{m_arm.launch};
    guarded([&] {
      if (!plan().compares()) return;
      const Reply reply = ask(Phase::test_case,
                              {.messages = {{"user", std::string(k_greedy_prompt)}},
                               .max_tokens = k_greedy_reply,
                               .greedy = true},
                              100);
      if (reply.ok())
        text.tokens =
            Client{m_arm, Phase::sizing}.tokenize(std::string(trim(reply.reasoning + reply.content)), false);
    });
    m_context.folder.append(std::move(text));
  }

 private:
  const Plan& plan() const { return m_context.plan(); }
  const std::string& side() const { return m_arm.label(); }

  // b5649 drafts only for a prompt that may be cached. Each is new all the same, and its reply is checked for
  // reuse.
  Reply ask(Phase phase, ChatRequest request, int tokens) {
    request.cache_prompt = true;
    return Client{m_arm, phase}.chat(request, tokens);
  }

  void guarded(const std::function<void()>& work) { guard_sample(m_sample, work); }

  int count(std::string text) {
    const Client client{m_arm, Phase::sizing};
    return static_cast<int>(
        client.tokenize(client.apply_template({.messages = {{"user", std::move(text)}}}), true).size());
  }

  // The earlier samples that this very process has served.
  std::vector<const Sample*> history() const {
    std::vector<const Sample*> samples;
    for (const Sample* sample : records_of<Sample>(m_context.run(), m_context.model.label)) {
      const bool is_same_url =
          m_arm.side->url && m_context.run().launch(sample->launch).command == m_arm.server->command();
      if (sample->workload.check == k_spec && (sample->launch == m_arm.launch || is_same_url))
        samples.push_back(sample);
    }
    return samples;
  }

  std::uint64_t draw_for(const Workload& workload, int repetition) const {
    if (m_arm.side->url) {
      const auto earlier = history();
      return m_context.run().manifest.salt + std::ranges::count_if(earlier, [&](const Sample* it) {
               return task_name(it->workload) == task_name(workload);
             });
    }
    std::uint64_t in_bracket = 0;
    std::uint64_t ahead = 0;
    for (const Batch& batch : find_schedule(m_context.run(), m_context.model.label)->batches) {
      if (batch.workload == workload) ahead = in_bracket;
      if (task_name(batch.workload) == task_name(workload)) in_bracket += batch.repetitions;
    }
    return (m_context.bracket.number - 1) * in_bracket + ahead + repetition;
  }

  std::string prompt_for(const Workload& workload, int repetition, const PromptName& name) {
    const auto& sizes = workload.as<TaskWorkload>();
    const Task& task = *std::ranges::find(m_context.inputs.scenario.tasks, sizes.task, &Task::name);
    // The number comes first, so that no two prompts share more than the template.
    std::string prompt = fmt::format("{}. {}", 100 + Random(name.seed, name.id).below(900),
                                     draw_prompt(task, name.seed, draw_for(workload, repetition)));
    m_sample.sent_tokens = count(prompt);
    constexpr int k_least_filler = 128;
    if (sizes.prompt < m_sample.sent_tokens + k_least_filler) return prompt;
    PromptText text(name, m_context.inputs.corpus,
                    "Those were old notes. Now for something else:\n\n" + prompt);
    SizedPrompt sized =
        size_prompt(text, sizes.prompt, 4 * static_cast<std::size_t>(sizes.prompt - m_sample.sent_tokens),
                    [&](std::string content) { return count(std::move(content)); });
    m_sample.sent_tokens = sized.tokens;
    return std::move(sized.text);
  }

  void describe_drafting(const Reply& reply, const std::string& prompt) {
    Drafting& drafting = m_sample.drafting.emplace(Drafting{reply.reasoning + reply.content});
    drafting.loops = is_looping(drafting.text);
    drafting.forced = has_flag(m_arm.side->command.args, {"--ignore-eos"}) ||
                      contains(m_context.check_plan().extra_body, R"("ignore_eos":true)") ||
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
  const auto batches = context.batches();
  if (batches.empty()) return;
  std::deque<TaskTimer> timers;
  for (Arm& arm : context.arms) timers.emplace_back(context, arm);
  context.alternate(0, [&](std::size_t i) { timers[i].warm_up(); });
  int pairs = 0;
  for (const Batch& batch : batches) {
    for (int repetition = 0; repetition < batch.repetitions; ++repetition)
      context.alternate(pairs++, [&](std::size_t i) { timers[i].measure(batch.workload, repetition); });
  }
  context.alternate(0, [&](std::size_t i) { timers[i].finish(); });
}

}  // namespace bracket
