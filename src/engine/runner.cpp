#include "engine/runner.hpp"

#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "data/order.hpp"
#include "engine/allowance.hpp"
#include "engine/cases.hpp"
#include "engine/confirmation.hpp"
#include "engine/flag_trial.hpp"
#include "engine/forecast.hpp"
#include "engine/preflight.hpp"
#include "engine/tiny_models.hpp"
#include "harness/budget.hpp"
#include "report/analyze.hpp"

namespace bracket {
namespace {

class Runner : StepTools {
 public:
  explicit Runner(const StepTools& tools) : StepTools(tools) {}

  void run_to_end() {
    for (const auto& note : plan().skipped) progress.say("note: " + note);
    for (auto& finding : inspect_sides(plan())) {
      progress.say(fmt::format("{}: {}", name_of(finding.severity), finding.message));
      const auto& known = run().findings;
      if (std::ranges::none_of(known, [&](const Finding& it) { return it.message == finding.message; }))
        folder.append(std::move(finding));
    }
    if (plan().budget_is_limit)
      progress.say(fmt::format("this will end within {}, unless loading the model takes over half of that",
                               format_seconds(plan().budget_s - elapsed_s(run()))));
    progress.expect_unknown(budget_left_s());
    try_doubtful_candidates();
    load_ahead();
    Bookmark bookmark;
    for (auto step = next_step(checks, run(), bookmark); step && !interrupted();
         step = next_step(checks, run(), bookmark)) {
      std::visit([this](const auto& it) { take(it); }, *step);
    }
    launcher.release();
  }

 private:
  // A candidate's preflight would wait for the baseline's first arm, which is long to wait for a removed
  // flag.
  void try_doubtful_candidates() {
    std::vector<Command> sound;
    for (const Model& model : plan().models) {
      const Side& side = plan().sides_for(model).back();
      if (!plan().compares() || !has_preflight_in_arms(plan(), model) || has(sound, side.command) ||
          !launches_of(run(), model.label).empty() || interrupted())
        continue;
      refuses_its_flags(side) ? preflight(side, model) : sound.push_back(side.command);
    }
  }

  // The tiny models need no GPU, so the user's model can load while they are tested.
  void load_ahead() {
    const Model& model = plan().models.front();
    const Side& side = plan().sides_for(model).front();
    if (model.checks.needs.scripted_model && model.checks.loads_model() &&
        has_preflight_in_arms(plan(), model) &&
        std::ranges::all_of(plan().sides_for(model), &Side::is_local) && run().resumptions.empty() &&
        !interrupted())
      launcher.load_ahead(side, served_model(side, model), Purpose::preflight);
  }

  void search_during_load(const LaunchStep& step, const Model& model) {
    const auto search = m_tiny.waiting_search(model);
    if (!search || step.sides.size() > 1 || launcher.has_server_up()) return;
    const Side& side = plan().side(step.sides.front(), model);
    launcher.load_ahead(side, served_model(side, model), step.purpose);
    m_tiny.take(*search, model);
  }

  void take(const Schedule& schedule) {
    folder.append(schedule);
    if (schedule.is_given_up)
      progress.say(fmt::format("note: {}the budget leaves no time to measure speed", about(schedule.model)));
    for (const auto& note : schedule.notes)
      progress.say(fmt::format("note: {}{}", about(schedule.model), note));
    for (const auto& line : describe_schedule(checks, run(), schedule))
      progress.say(about(schedule.model) + line);
  }

  void take(const Bracket& bracket) {
    if (bracket.number > 2 && plan().compares()) tell_news();
    folder.append(bracket);
    if (bracket.number == k_cases_bracket)
      return progress.say(about(bracket.model) + describe_cases(checks, run(), bracket));
    const bool adapts = plan().compares() && !plan().brackets && !bracket.batches.empty();
    const double expected_s = time_to_first_decision_s(checks, run(), bracket);
    if (plan().budget_is_limit && (plan().is_quick || expected_s > budget_left_s()))
      return progress.expect_unknown(budget_left_s());
    progress.expect(expected_s,
                    adapts ? std::optional(budget_left_s() + stretch_s(run(), bracket.model)) : std::nullopt);
  }

  void take(const LaunchStep& step) {
    const Model& model = plan().model(step.model);
    if (step.purpose == Purpose::preflight || step.purpose == Purpose::arm) search_during_load(step, model);
    if (step.purpose == Purpose::preflight) return preflight(plan().side(step.sides.front(), model), model);

    if (step.purpose == Purpose::follow_up) return follow_up(step, model);
    if (step.purpose == Purpose::cure) return try_cure(step, model);
    if (step.purpose == Purpose::arm) return run_arms(step, model);
    is_tiny(step.purpose) ? m_tiny.take(step, model) : confirm(step, model);
    if (is_confirming(step.purpose)) tell_news();
  }

  // What the report would now say, where that is new and worth acting on.
  void tell_news() {
    if (interrupted() || plan().ranks) return;
    const std::string news = news_so_far(checks, run());
    if (!news.empty() && std::exchange(m_news, news) != news) progress.say("so far: " + news);
  }

  // The core cases come first, and what may leave a server busy or swollen after all that is timed.
  void work_in_arms(const LaunchStep& step, CheckContext& context) {
    // A roster has run the checks that are not timed in a bracket of their own.
    const bool has_cases = !has_cases_bracket(plan()) || context.bracket.number == k_cases_bracket;
    const auto with_cases = has_cases ? checks_with_cases(context.model) : std::vector<const Check*>();
    run_core_cases(with_cases, context);
    if (plan().models.size() == 1 && plan().sides.size() == 2 && context.bracket.number == 1 &&
        has(step.sides, plan().sides.back().label))
      tell_news();
    context.deadline_s = step_deadline_s(run(), step);
    context.use_long_prompts = [&] {
      run_cases_behind_long_prompt(checks_with_cases(context.model), context);
    };
    for (const Check* check : checks.in_run_order(&context.check_plan())) {
      context.check = check->name;
      if (check->timed) check->timed->run(context);
    }
    context.deadline_s = HUGE_VAL;
    run_other_cases(with_cases, context, case_allowance_s(checks, run(), step, launcher.clock()));
  }

  void run_arms(const LaunchStep& step, const Model& model) {
    const Bracket bracket = *last_bracket(run(), step.model);
    progress.begin(
        bracket.batches.empty()
            ? fmt::format("{}{}: testing with your model", about(step.model), join(step.sides, " and "))
            : fmt::format("{}{}: {}", about(step.model), bracket_name(plan(), bracket),
                          join(step.sides, " and ")));
    if (std::exchange(m_has_run_arm, true) && plan().cooldown_s > 0) {
      progress.show("", "cooling down");
      pause_for(plan().cooldown_s);
    }
    std::vector<Arm> arms;
    for (const auto& label : step.sides) {
      if (interrupted() || (!arms.empty() && !arms.back().is_up())) break;
      progress.show("", label + ": loading");
      const Side& side = plan().side(label, model);
      arms.push_back(launcher.start(side, model.label, served_model(side, model), Purpose::arm,
                                    bracket.number, static_cast<int>(arms.size())));
    }
    const auto launched = std::ranges::count_if(arms, [](const Arm& it) { return it.server->is_launched(); });
    for (Arm& arm : arms) {
      refuse_other_build(arm);
      arm.has_neighbour = launched > 1;
      arm.takes_turns = arms.size() > 1;
      refuse_smaller_context(arm, bracket);
    }
    if (arms.size() == step.sides.size() && std::ranges::all_of(arms, &Arm::is_up)) {
      launcher.begin_watching(arms);
      launcher.work_until(cutoff_s(run(), step, launcher.clock()));
      CheckContext context = context_for(model, arms, &bracket);
      work_in_arms(step, context);
    }
    launcher.stop(arms);
  }

  // Behind a script, a build that changed in the gap shows only now. The run can still be resumed with the
  // right one.
  void refuse_other_build(const Arm& arm) const {
    const Launch& launch = run().launch(arm.launch);
    const std::string& before = find_server_info(run(), launch.side, launch.model)->build.id;
    if (!run().resumptions.empty() && !before.empty() && !launch.build_id.empty() &&
        launch.build_id != before)
      throw RunError(
          launch.side +
          " now starts other code than when the run began; put it back as it was, or start a new run");
  }

  // --fit shrinks the context when memory is taken. What then fails, or is slow, is not the build's doing.
  void refuse_smaller_context(Arm& arm, const Bracket& bracket) const {
    const int usual = find_server_info(run(), arm.label(), bracket.model)->context;
    const int now = arm.props.context;
    const bool is_outgrown = std::ranges::any_of(bracket.batches, [&](const Batch& it) {
      return it.workload.context_needed >= now && it.workload.context_needed < usual;
    });
    if (arm.server->is_launched() && now > 0 && (is_outgrown || (arm.has_neighbour && now < 0.9 * usual)))
      arm.fail(Ending::crowded_out,
               fmt::format(
                   "got a context of {} tokens, where it had {} before, as --fit does when memory is taken",
                   now, usual));
  }

  void preflight(const Side& side, const Model& model) {
    progress.begin(
        fmt::format("{}{}: loading the model, and sending a few requests", about(model.label), side.label));
    std::vector<Arm> arms =
        start({Purpose::preflight, model.label, {side.label}}, side, served_model(side, model));
    Arm& arm = arms.front();
    launcher.begin_watching(arms);
    std::optional<Pace> pace = Pace();
    if (arm.is_up() && !model.checks.embeds && !model.checks.routes)
      pace = try_requests(arm, run().manifest, model.checks, *model.checks.inputs,
                          run().launch(arm.launch).offload().is_on_gpu());

    CheckContext context = context_for(model, arms);
    // With no check at all, one must still show that a model of vectors answers.
    for (const Check* check : checks.in_run_order(model.checks.embeds ? nullptr : &model.checks)) {
      context.check = check->name;
      if (check->preflight != nullptr && arm.is_up()) check->preflight(context);
    }
    if (pace && arm.is_up()) add_server_info(arm, *pace);
    has_preflight_in_arms(plan(), model) ? launcher.hand_over(arms) : launcher.stop(arms);
  }

  void follow_up(const LaunchStep& step, const Model& model) {
    const Side& side = plan().side(step.sides.front(), model);
    const auto due = checks_to_follow_up(checks, run(), model.label, side.label);
    progress.expect_unknown(budget_left_s());
    progress.begin(fmt::format("{}more for {}: {}", about(model.label),
                               join(mapped(due, &Check::name), " and "), side.label));
    std::vector<Arm> arms = start(step, side, served_model(side, model));

    CheckContext context = context_for(model, arms);
    context.deadline_s = step_deadline_s(run(), step);
    run_core_cases(checks_with_cases(model), context);
    run_other_cases(due, context, case_allowance_s(checks, run(), step, launcher.clock()));
    launcher.stop(arms);
  }

  void confirm(const LaunchStep& step, const Model& model) {
    const Side& side = plan().side(step.sides.front(), model);
    progress.expect_unknown(budget_left_s());
    announce(step, "trying failures again");
    std::vector<Arm> arms = start(step, side, served_model(side, model));
    CheckContext context = context_for(model, arms);
    run_retries(checks, context);
    launcher.stop(arms);
  }

  void try_cure(const LaunchStep& step, const Model& model) {
    Cure cure = step.cure.value();
    const auto regressions = curable_regressions(checks, run(), model.label, cure.is_on_stand_in);
    const Side& side = plan().side(step.sides.front(), model);
    StandIn setup =
        cure.is_on_stand_in ? m_tiny.stand_in(side, model) : StandIn{side, served_model(side, model)};
    for (const Strings& flag : cure.flags) append(setup.side.command.args, flag);
    announce(step, fmt::format("trying its failures with {} as on {}",
                               counted(std::ssize(cure.flags), "default"), plan().baseline().label));
    std::vector<Arm> arms = start(step, setup.side, setup.file);
    arms[0].is_tiny = arms[0].is_stand_in = cure.is_on_stand_in;

    CheckContext context = context_for(model, arms);
    cure.launch = arms[0].launch;
    cure.cured = find_cured(checks, context, regressions);
    context.record(std::move(cure));
    launcher.stop(arms);
  }

  TinyModels m_tiny{*this};
  std::string m_news;
  bool m_has_run_arm = false;
};

}  // namespace

void take_steps(const CheckList& checks, RunFolder& folder, FileHashes& hashes, Progress& progress) {
  Launcher launcher(folder, hashes);
  Runner({checks, folder, launcher, progress}).run_to_end();
}

}  // namespace bracket
