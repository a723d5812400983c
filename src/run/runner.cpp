#include "run/runner.hpp"

#include "check/confirm/run.hpp"
#include "check/costs.hpp"
#include "check/scripted/player.hpp"
#include "model/order.hpp"
#include "run/launcher.hpp"
#include "run/preflight.hpp"
#include "run/scheduler.hpp"
#include "util/interrupt.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

class Runner {
 public:
  Runner(const CheckList& checks, RunFolder& folder, const AllInputs& inputs, FileHashes& hashes,
         Progress& progress)
      : m_checks(checks),
        m_folder(folder),
        m_inputs(inputs),
        m_launcher(folder, hashes),
        m_progress(progress) {}

  void run_to_end() {
    for (const auto& note : plan().skipped) m_progress.say("note: " + note);
    for (auto& finding : inspect_sides(plan())) {
      m_progress.say(fmt::format("{}: {}", name_of(finding.severity), finding.message));
      const auto& known = run().findings;
      if (std::ranges::none_of(known, [&](const Finding& it) { return it.message == finding.message; }))
        m_folder.append(std::move(finding));
    }
    for (auto step = next_step(m_checks, run()); step && !interrupted(); step = next_step(m_checks, run())) {
      std::visit([this](const auto& it) { take(it); }, *step);
    }
  }

 private:
  const Run& run() const { return m_folder.run(); }
  const Plan& plan() const { return run().plan(); }
  std::string about(const std::string& model) const { return plan().models.size() > 1 ? model + ": " : ""; }

  void take(const Schedule& schedule) {
    m_folder.append(schedule);
    for (const auto& note : schedule.notes)
      m_progress.say(fmt::format("note: {}{}", about(schedule.model), note));
    if (!has_brackets(plan(), schedule)) return;
    const double seconds =
        schedule.first_bracket_s +
        (plan().compares() ? plan().brackets.value_or(1) - 1 : 0) * schedule.next_bracket_s;
    if (!adapts() || schedule.batches.empty())
      return m_progress.say(
          fmt::format("{}the run will take about {}", about(schedule.model), format_seconds(seconds)));
    m_progress.say(
        fmt::format("{}the first {} will take about {}, and each further one {}, until all is decided or the "
                    "budget of {} is spent",
                    about(schedule.model), unit(), format_seconds(seconds),
                    format_seconds(schedule.next_bracket_s), format_seconds(plan().budget_s)));
  }

  void take(const Bracket& bracket) {
    m_folder.append(bracket);
    if (bracket.number == k_cases_bracket) return;
    Bracket later = bracket;
    later.number = 2;
    later.follows_gap = false;
    const int more = plan().compares() ? plan().brackets.value_or(bracket.number) - bracket.number : 0;
    double seconds = bracket_cost_s(m_checks, run(), bracket) + more * bracket_cost_s(m_checks, run(), later);
    for (const auto& schedule : run().schedules) {
      if (const Bracket* last = last_bracket(run(), schedule.model);
          last == nullptr || last->number == k_cases_bracket)
        seconds += schedule.first_bracket_s + (plan().brackets.value_or(1) - 1) * schedule.next_bracket_s;
    }
    m_progress.expect(seconds, adapts() ? std::optional(plan().budget_s - m_launcher.clock()) : std::nullopt);
  }

  void take(const LaunchStep& step) {
    const Model& model = plan().model(step.model);
    if (step.purpose == Purpose::preflight) return preflight(plan().side(step.sides.front(), model), model);

    if (step.purpose == Purpose::confirm) return confirm(plan().side(step.sides.front(), model), model);
    if (step.purpose == Purpose::follow_up) return follow_up(plan().side(step.sides.front(), model), model);
    if (is_scripted(step.purpose))
      return run_on_scripted_model(plan().side(step.sides.front(), model), model, step.purpose);

    const Bracket bracket = *last_bracket(run(), step.model);
    m_progress.begin(fmt::format("{}{}: {}", about(step.model), bracket_name(plan(), bracket.number),
                                 join(step.sides, " and ")));
    if (std::exchange(m_has_run_arm, true) && plan().cooldown_s > 0) {
      m_progress.show("cooling down");
      pause_for(plan().cooldown_s);
    }
    std::vector<Arm> arms;
    for (const auto& label : step.sides) {
      if (interrupted() || (!arms.empty() && !arms.back().is_up())) break;
      m_progress.show(label + ": loading");
      const Side& side = plan().side(label, model);
      arms.push_back(m_launcher.start(side, model.label, served_model(side, model), Purpose::arm,
                                      bracket.number, static_cast<int>(arms.size())));
    }
    const auto launched = std::ranges::count_if(arms, [](const Arm& it) { return it.server->is_launched(); });
    for (Arm& arm : arms) {
      refuse_other_build(arm);
      arm.has_company = launched > 1;
    }
    if (arms.size() == step.sides.size() && arms.back().is_up()) {
      m_launcher.begin_watching(arms);
      CheckContext context = context_for(model, bracket, arms);
      // A roster has run the checks that are not timed in a bracket of their own.
      const bool has_cases = !has_cases_bracket(plan()) || bracket.number == k_cases_bracket;
      for (const Check* check : m_checks.in_run_order(&model.checks)) {
        context.check = check->name;
        for (Arm& arm : arms) arm.case_name.clear();
        if (check->run != nullptr && (check->timed || has_cases)) check->run(context);
      }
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

  void preflight(const Side& side, const Model& model) {
    m_progress.begin(fmt::format("{}preflight: {}", about(model.label), side.label));
    std::vector<Arm> arms;
    Arm& arm = arms.emplace_back(
        m_launcher.start(side, model.label, served_model(side, model), Purpose::preflight, 0));
    m_launcher.begin_watching(arms);
    std::optional<Pace> pace = Pace();
    if (arm.is_up() && !model.checks.embeds)
      pace = try_requests(arm, run().manifest, model.checks, m_inputs.at(model.label));
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    // With no check at all, one must still show that a model of vectors answers.
    for (const Check* check : m_checks.in_run_order(model.checks.embeds ? nullptr : &model.checks)) {
      context.check = check->name;
      if (check->preflight != nullptr && arm.is_up()) check->preflight(context);
    }
    if (pace && arm.is_up()) add_server_info(arm, *pace);
    m_launcher.stop(arms);
  }

  void follow_up(const Side& side, const Model& model) {
    const auto due = checks_to_follow_up(m_checks, run(), model.label, side.label);
    m_progress.expect_unknown();
    m_progress.begin(fmt::format("{}more for {}: {}", about(model.label),
                                 join(mapped(due, &Check::name), " and "), side.label));
    std::vector<Arm> arms;
    arms.push_back(m_launcher.start(side, model.label, served_model(side, model), Purpose::follow_up, 0));
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    for (const Check* check : due) {
      context.check = check->name;
      check->run(context);
    }
    m_launcher.stop(arms);
  }

  void confirm(const Side& side, const Model& model) {
    m_progress.expect_unknown();
    m_progress.begin(fmt::format("{}trying failures again: {}", about(model.label), side.label));
    std::vector<Arm> arms;
    arms.push_back(m_launcher.start(side, model.label, served_model(side, model), Purpose::confirm, 0));
    const Bracket none;
    CheckContext context = context_for(model, none, arms);
    run_retries(m_checks, context, [&](const Check& check) { check.run(context); });
    m_launcher.stop(arms);
  }

  void add_server_info(const Arm& arm, Pace pace) {
    const Launch& launch = run().launch(arm.launch);
    pace.launch_s = launch.ready_s - launch.started_s;
    ServerInfo info{launch.side,       launch.model, launch.command, m_launcher.identify(arm),
                    arm.props.context, {},           pace,           arm.props.model_path};
    if (!is_scripted(launch.purpose)) describe_settings(info, arm, run(), m_helps);
    m_folder.add_server_info(std::move(info));
  }

  void run_on_scripted_model(const Side& side, const Model& model, Purpose purpose) {
    if (is_confirming(purpose)) m_progress.expect_unknown();
    m_progress.begin(fmt::format("{}scripted model, {}: {}", about(model.label),
                                 is_confirming(purpose) ? "trying failures again" : name_of(purpose),
                                 side.label));
    const ScriptedSetup setup = set_up_scripted_model(m_folder, m_inputs.at(model.label), side, model);
    std::vector<Arm> arms;
    arms.push_back(m_launcher.start(setup.side, model.label, setup.file, purpose, 0));
    if (arms[0].is_up()) {
      // With no preflight, this is where the build is identified.
      if (!has_served(run(), side.label, model.label)) add_server_info(arms[0], {});
      const Bracket none;
      CheckContext context = context_for(model, none, arms);
      purpose == Purpose::derive ? derive_scripts(context, setup) : replay_scripts(context, setup);
    }
    m_launcher.stop(arms);
  }

  void replay_scripts(CheckContext& context, const ScriptedSetup& setup) const {
    ScriptPlayer player(context, setup);
    if (is_confirming(run().launch(context.arms.front().launch).purpose))
      return run_retries(m_checks, context, [&](const Check& check) { check.run_scripted(context, player); });
    // Backwards, since the first check's cases are the ones that bring a server down.
    const auto checks = m_checks.in_run_order(&context.check_plan());
    std::for_each(checks.rbegin(), checks.rend(), [&](const Check* check) {
      context.check = check->name;
      if (check->run_scripted != nullptr) check->run_scripted(context, player);
    });
  }

  CheckContext context_for(const Model& model, const Bracket& bracket, std::vector<Arm>& arms) {
    return {
        "scripted",
        m_folder,
        m_inputs.at(model.label),
        model,
        bracket,
        arms,
        [this] { return m_launcher.clock(); },
        [this](const Arm& arm, const std::string& detail) { m_progress.show(arm.label() + ": " + detail); },
        [this](Arm& arm) { m_launcher.restart(arm); }};
  }

  bool adapts() const { return plan().compares() && !plan().brackets; }
  const char* unit() const { return plan().interleave ? "round" : plan().compares() ? "bracket" : "arm"; }

  const CheckList& m_checks;
  RunFolder& m_folder;
  const AllInputs& m_inputs;
  Launcher m_launcher;
  Progress& m_progress;
  HelpTexts m_helps;
  bool m_has_run_arm = false;
};

}  // namespace

void take_steps(const CheckList& checks, RunFolder& folder, const AllInputs& inputs, FileHashes& hashes,
                Progress& progress) {
  Runner(checks, folder, inputs, hashes, progress).run_to_end();
}

}  // namespace bracket
