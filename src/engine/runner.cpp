#include "engine/runner.hpp"

#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "data/order.hpp"
#include "engine/allowance.hpp"
#include "engine/cases.hpp"
#include "engine/confirmation.hpp"
#include "engine/flag_trial.hpp"
#include "engine/forecast.hpp"
#include "engine/launcher.hpp"
#include "engine/preflight.hpp"
#include "engine/scheduler.hpp"
#include "harness/budget.hpp"
#include "harness/scripted/player.hpp"
#include "harness/scripted/stand_in.hpp"
#include "judge/suspects.hpp"
#include "llama/server/help.hpp"
#include "report/analyze.hpp"

namespace bracket {
namespace {

class Runner {
 public:
  Runner(const CheckList& checks, RunFolder& folder, FileHashes& hashes, Progress& progress)
      : m_checks(checks), m_folder(folder), m_launcher(folder, hashes), m_progress(progress) {}

  void run_to_end() {
    for (const auto& note : plan().skipped) m_progress.say("note: " + note);
    for (auto& finding : inspect_sides(plan())) {
      m_progress.say(fmt::format("{}: {}", name_of(finding.severity), finding.message));
      const auto& known = run().findings;
      if (std::ranges::none_of(known, [&](const Finding& it) { return it.message == finding.message; }))
        m_folder.append(std::move(finding));
    }
    if (plan().budget_is_limit)
      m_progress.say(fmt::format("this will end within {}, unless loading the model takes over half of that",
                                 format_seconds(plan().budget_s - elapsed_s(run()))));
    m_progress.expect_unknown(budget_left_s());
    try_doubtful_candidates();
    Bookmark bookmark;
    for (auto step = next_step(m_checks, run(), bookmark); step && !interrupted();
         step = next_step(m_checks, run(), bookmark)) {
      std::visit([this](const auto& it) { take(it); }, *step);
    }
    m_launcher.release();
  }

 private:
  const Run& run() const { return m_folder.run(); }
  const Plan& plan() const { return run().plan(); }
  std::string about(const std::string& model) const { return plan().models.size() > 1 ? model + ": " : ""; }
  double budget_left_s() const { return plan().budget_s - m_launcher.clock(); }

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

  void take(const Schedule& schedule) {
    m_folder.append(schedule);
    if (schedule.is_given_up)
      m_progress.say(
          fmt::format("note: {}the budget leaves no time to measure speed", about(schedule.model)));
    for (const auto& note : schedule.notes)
      m_progress.say(fmt::format("note: {}{}", about(schedule.model), note));
    for (const auto& line : describe_schedule(m_checks, run(), schedule))
      m_progress.say(about(schedule.model) + line);
  }

  void take(const Bracket& bracket) {
    m_folder.append(bracket);
    if (bracket.number == k_cases_bracket)
      return m_progress.say(about(bracket.model) + describe_cases(m_checks, run(), bracket));
    const bool adapts = plan().compares() && !plan().brackets && !bracket.batches.empty();
    const double expected_s = time_to_first_decision_s(m_checks, run(), bracket);
    if (plan().budget_is_limit && (plan().is_quick || expected_s > budget_left_s()))
      return m_progress.expect_unknown(budget_left_s());
    m_progress.expect(
        expected_s, adapts ? std::optional(budget_left_s() + stretch_s(run(), bracket.model)) : std::nullopt);
  }

  void take(const LaunchStep& step) {
    const Model& model = plan().model(step.model);
    if (step.purpose == Purpose::preflight) return preflight(plan().side(step.sides.front(), model), model);

    if (step.purpose == Purpose::follow_up) return follow_up(step, model);
    if (step.purpose == Purpose::cure) return try_cure(step, model);
    if (step.purpose == Purpose::arm) return run_arms(step, model);
    is_scripted(step.purpose) ? run_on_scripted_model(step, model) : run_cases_or_retries(step, model);
    if (is_confirming(step.purpose)) tell_news();
  }

  // The step's one server, with its time running.
  std::vector<Arm> start_alone(const LaunchStep& step, const Side& side, const std::string& model_file) {
    std::vector<Arm> arms;
    arms.push_back(m_launcher.start(side, step.model, model_file, step.purpose, 0));
    m_launcher.work_until(cutoff_s(run(), step, m_launcher.clock()));
    return arms;
  }

  // What the report would now say, where that is new and worth acting on.
  void tell_news() {
    if (interrupted() || plan().ranks) return;
    const std::string news = news_so_far(m_checks, run());
    if (!news.empty() && std::exchange(m_news, news) != news) m_progress.say("so far: " + news);
  }

  std::vector<const Check*> checks_with_cases(const Model& model) const {
    return filtered(m_checks.in_run_order(&model.checks),
                    [](const Check* it) { return it->has_users_cases(); });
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
    for (const Check* check : m_checks.in_run_order(&context.check_plan())) {
      context.check = check->name;
      if (check->timed) check->timed->run(context);
    }
    context.deadline_s = HUGE_VAL;
    run_other_cases(with_cases, context, case_allowance_s(m_checks, run(), step, m_launcher.clock()));
  }

  void run_arms(const LaunchStep& step, const Model& model) {
    const Bracket bracket = *last_bracket(run(), step.model);
    m_progress.begin(
        bracket.batches.empty()
            ? fmt::format("{}{}: testing with your model", about(step.model), join(step.sides, " and "))
            : fmt::format("{}{}: {}", about(step.model), bracket_name(plan(), bracket),
                          join(step.sides, " and ")));
    if (std::exchange(m_has_run_arm, true) && plan().cooldown_s > 0) {
      m_progress.show("", "cooling down");
      pause_for(plan().cooldown_s);
    }
    std::vector<Arm> arms;
    for (const auto& label : step.sides) {
      if (interrupted() || (!arms.empty() && !arms.back().is_up())) break;
      m_progress.show("", label + ": loading");
      const Side& side = plan().side(label, model);
      arms.push_back(m_launcher.start(side, model.label, served_model(side, model), Purpose::arm,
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
      m_launcher.begin_watching(arms);
      m_launcher.work_until(cutoff_s(run(), step, m_launcher.clock()));
      CheckContext context = context_for(model, bracket, arms);
      work_in_arms(step, context);
    }
    m_launcher.stop(arms);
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
    m_progress.begin(
        fmt::format("{}{}: loading the model, and sending a few requests", about(model.label), side.label));
    std::vector<Arm> arms =
        start_alone({Purpose::preflight, model.label, {side.label}}, side, served_model(side, model));
    Arm& arm = arms.front();
    m_launcher.begin_watching(arms);
    std::optional<Pace> pace = Pace();
    if (arm.is_up() && !model.checks.embeds && !model.checks.routes)
      pace = try_requests(arm, run().manifest, model.checks, *model.checks.inputs,
                          run().launch(arm.launch).offload().is_on_gpu());
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    // With no check at all, one must still show that a model of vectors answers.
    for (const Check* check : m_checks.in_run_order(model.checks.embeds ? nullptr : &model.checks)) {
      context.check = check->name;
      if (check->preflight != nullptr && arm.is_up()) check->preflight(context);
    }
    if (pace && arm.is_up()) add_server_info(arm, *pace);
    has_preflight_in_arms(plan(), model) ? m_launcher.hand_over(arms) : m_launcher.stop(arms);
  }

  void follow_up(const LaunchStep& step, const Model& model) {
    const Side& side = plan().side(step.sides.front(), model);
    const auto due = checks_to_follow_up(m_checks, run(), model.label, side.label);
    m_progress.expect_unknown(budget_left_s());
    m_progress.begin(fmt::format("{}more for {}: {}", about(model.label),
                                 join(mapped(due, &Check::name), " and "), side.label));
    std::vector<Arm> arms = start_alone(step, side, served_model(side, model));
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    context.deadline_s = step_deadline_s(run(), step);
    run_core_cases(checks_with_cases(model), context);
    run_other_cases(due, context, case_allowance_s(m_checks, run(), step, m_launcher.clock()));
    m_launcher.stop(arms);
  }

  // The stand-in, or else the side as it is with the user's model.
  StandIn setup_for(const Side& side, const Model& model, Purpose purpose) {
    if (!is_stand_in(purpose)) return {side, served_model(side, model)};
    return set_up_stand_in(m_folder, scripted_setup(side, model), side, model);
  }

  void run_cases_or_retries(const LaunchStep& step, const Model& model) {
    const StandIn setup = setup_for(plan().side(step.sides.front(), model), model, step.purpose);
    m_progress.expect_unknown(budget_left_s());
    m_progress.begin(fmt::format(
        "{}{}: {}", about(model.label), setup.side.label,
        is_confirming(step.purpose) ? "trying failures again" : "testing the API on a tiny model"));
    std::vector<Arm> arms = start_alone(step, setup.side, setup.file);
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    if (is_confirming(step.purpose)) run_retries(m_checks, context);
    for (const Check* check : checks_with_cases(model)) {
      if (step.purpose == Purpose::stand_in && check->cases_need == CaseModels::all)
        run_cases(*check, context);
    }
    m_launcher.stop(arms);
  }

  void try_cure(const LaunchStep& step, const Model& model) {
    Cure cure = step.cure.value();
    const auto regressions = curable_regressions(m_checks, run(), model.label, cure.is_on_stand_in);
    const Purpose purpose = cure.is_on_stand_in ? Purpose::stand_in : Purpose::confirm;
    StandIn setup = setup_for(plan().side(step.sides.front(), model), model, purpose);
    for (const Strings& flag : cure.flags) append(setup.side.command.args, flag);
    m_progress.begin(fmt::format("{}{}: trying its failures with {} as on {}", about(model.label),
                                 setup.side.label, counted(std::ssize(cure.flags), "default"),
                                 plan().baseline().label));
    std::vector<Arm> arms = start_alone(step, setup.side, setup.file);
    arms[0].is_tiny = arms[0].is_stand_in = is_stand_in(purpose);
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    cure.launch = arms[0].launch;
    cure.cured = find_cured(m_checks, context, regressions, nullptr);
    context.record(std::move(cure));
    m_launcher.stop(arms);
  }

  void add_server_info(const Arm& arm, Pace pace) {
    const Launch& launch = run().launch(arm.launch);
    pace.launch_s = launch.ready_s - launch.started_s;
    ServerInfo info{launch.side,       launch.model, launch.command, m_launcher.identify(arm),
                    arm.props.context, {},           pace,           arm.props.model_path};
    if (!is_scripted(launch.purpose)) describe_settings(info, arm, run(), m_launcher.help(*arm.side));
    const auto& sides = plan().sides_for(plan().model(launch.model));
    const Side& own = plan().side(launch.side, plan().model(launch.model));
    if (own.live && own.live->is_its_build && !own.live->build_id.empty() &&
        info.build.id != own.live->build_id)
      throw RunError(
          "the copy of your running server has loaded other libraries than that server has; give the old "
          "build as a folder, or as git:COMMIT");
    if (&own != &sides.front())
      info.lost_variables = lost_variables(m_launcher.help(sides.front()), m_launcher.help(own), own.command,
                                           current_environment());
    if (&own != &sides.front() && !is_tiny(launch.purpose))
      info.old_defaults = old_defaults(m_launcher.help(sides.front()), m_launcher.help(own), own.command,
                                       current_environment());
    m_folder.add_server_info(std::move(info));
  }

  // Only one model's are kept, since a roster may have hundreds.
  const ScriptedSetup& scripted_setup(const Side& side, const Model& model) {
    if (std::exchange(m_scripted_for, model.label) != model.label) m_scripted.clear();
    if (!m_scripted.contains(side.label))
      m_scripted.emplace(side.label, set_up_scripted_model(m_folder, *model.checks.inputs, side, model));
    return m_scripted.at(side.label);
  }

  void run_on_scripted_model(const LaunchStep& step, const Model& model) {
    const Side& side = plan().side(step.sides.front(), model);
    const Purpose purpose = step.purpose;
    m_progress.expect_unknown(budget_left_s());
    m_progress.begin(fmt::format("{}{}: {}", about(model.label), side.label,
                                 is_confirming(purpose) ? "trying failures again"
                                 : purpose == Purpose::derive
                                     ? "reading the chat template"
                                     : "testing how replies are parsed, on a tiny model"));
    const ScriptedSetup& setup = scripted_setup(side, model);
    std::vector<Arm> arms = start_alone(step, setup.side, setup.file);
    if (arms[0].is_up()) {
      // With no preflight, this is where the build is identified.
      if (!model.checks.loads_model() && !has_served(run(), side.label, model.label))
        add_server_info(arms[0], {});
      const Bracket none;
      CheckContext context = context_for(model, none, arms);
      purpose == Purpose::derive ? derive_scripts(context, setup) : replay_scripts(context, setup);
    }
    purpose == Purpose::derive ? m_launcher.hand_over(arms) : m_launcher.stop(arms);
  }

  void replay_scripts(CheckContext& context, const ScriptedSetup& setup) const {
    ScriptPlayer player(context, setup);
    if (is_confirming(run().launch(context.arms.front().launch).purpose))
      return run_retries(m_checks, context, &player);
    // Backwards, since the first check's cases are the ones that bring a server down.
    const auto checks = m_checks.in_run_order(&context.check_plan());
    std::for_each(checks.rbegin(), checks.rend(), [&](const Check* check) {
      if (check->has_scripted_cases()) run_cases(*check, context, &player);
    });
  }

  CheckContext context_for(const Model& model, const Bracket& bracket, std::vector<Arm>& arms) {
    return {"scripted",
            m_folder,
            model,
            bracket,
            arms,
            [this] { return m_launcher.clock(); },
            [this](const std::string& check, const std::string& detail) { m_progress.show(check, detail); },
            [this](Arm& arm) { m_launcher.restart(arm); }};
  }

  const CheckList& m_checks;
  RunFolder& m_folder;
  Launcher m_launcher;
  Progress& m_progress;
  std::map<std::string, ScriptedSetup> m_scripted;  // by side
  std::string m_scripted_for;
  std::string m_news;
  bool m_has_run_arm = false;
};

}  // namespace

void take_steps(const CheckList& checks, RunFolder& folder, FileHashes& hashes, Progress& progress) {
  Runner(checks, folder, hashes, progress).run_to_end();
}

}  // namespace bracket
