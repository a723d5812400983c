#pragma once

#include "data/report.hpp"
#include "data/store/codec.hpp"
#include "harness/case.hpp"
#include "harness/comparison.hpp"
#include "harness/option.hpp"
#include "llama/requests/scenario.hpp"

namespace bracket {

// What a check is. docs/code.md shows how to add one. Any function may be left out.

struct Assessment;
class CheckList;

// The schedule of one model, while the timed checks fit their workloads to its context and the budget.
struct Fitting {
  const CheckList& checks;
  const Run& run;
  Bracket first;
  Schedule schedule;
  int least_context = 0;  // among the sides
  int most_context = 0;
  int brackets = 0;  // so many should fit the budget
  double budget_s = 0;
  std::vector<Workload> kept;  // on going over to interleaving, those that must stay as they are

  bool interleaves() const { return run.plan().interleave || schedule.interleaves; }
};

// A cell with no figures yet, and what they are to be made from.
struct CellSource {
  Cell cell;
  std::function<std::vector<Reading>(int launch)> readings;
  double text_variance = 0;             // what the choice of prompts is known to add to a reading
  double least_noise = 0;               // what to assume of an arm, where that is more than usual
  int sharing = 1;                      // so many cells together count as one of `gated_cells`
  std::optional<double> request_noise;  // where its own readings cannot show it
};

// What a check has that measures workloads in bracket after bracket.
struct Timed {
  // Puts its batches ahead of those that the schedule has.
  void (*fit)(Fitting& fitting) = nullptr;
  // Sends a bracket's batches.
  void (*run)(CheckContext& context) = nullptr;
  // Of one repetition on one arm.
  double (*cost_s)(const Run& run, const std::string& side, const std::string& model,
                   const Workload& workload) = nullptr;
  std::vector<CellSource> (*cells)(const Run& run, const std::string& model, const Strings& sides) = nullptr;
  // How many of its cells can fail a side. All such cells share the run's 1% chance of a false alarm.
  int (*gated_cells)(const Run& run, const std::string& model, const std::string& side) = nullptr;
  // Whether another of its cells has the same kind of noise, and so says something of this one's.
  bool (*shares_noise)(const Cell& peer, const Cell& cell) = nullptr;
  std::string (*outline)(const Plan& plan,
                         const CheckPlan& checks) = nullptr;  // its workloads, for --dry-run
  std::string size_flags;           // those to lower when a workload does not fit the context
  bool adapts_repetitions = false;  // later brackets repeat a request as often as pays best
  Cases names;                      // for --case, of what only its figures can tell
};

// One side's scripted model, which has a player, or its stand-in.
struct TinyServer {
  CheckContext* context = nullptr;
  ScriptPlayer* player = nullptr;
};

// A command of the check's name, which runs just that check on one side.
struct OwnCommand {
  std::string help;
  Strings without;                                  // shared options that mean nothing to it
  std::map<std::string, std::string> option_helps;  // for those that mean something else
};

// A sweep has several sides, but does not compare them: it looks for the best.
enum class ByDefault { always, with_several_sides, when_comparing, never };

// A check for `vectors` is the default for an embedding or reranking model, whatever its ByDefault.
// One for a `router` is the default for a router's command line, and runs on the router as a whole.
enum class ModelKind { chat, vectors, router, any };

// Whose weights a check's cases need. With `all`, some suit the stand-in too. With `any_stand_in`, those
// take it only if another check has it launched.
enum class CaseModels { users, scripted, all, any_stand_in };

// A released case that is gone, and the one that --case and --accept take for it.
struct Successor {
  std::string former_check;
  std::string former_name;
  std::string name;
};
using Successors = std::vector<Successor>;

struct Check {
  std::string name;
  ByDefault runs = ByDefault::always;  // without --checks
  std::string only_if;  // for --dry-run, like "if a side drafts", where it may have nothing to do
  Question question = Question::works;  // of the card, that its cases answer
  std::string subject;  // what the first line says is broken when one of them fails, like "tool calls"

  // What it needs.
  ModelKind model_kind = ModelKind::chat;
  bool takes_any_server = false;  // it works on any OpenAI-compatible server, and reads no scenario
  bool reads_tool_cases = false;
  bool sends_requests = false;  // those of the scenarios
  bool plants_codes = false;    // other checks' timed prompts should hide codes, and ask for them back

  // Its options.
  std::vector<Option> options;
  bool options_turn_it_on = true;   // giving one adds the check to the run, also beside --checks
  std::string_view options_follow;  // the key of the shared option that they follow in --help
  // Reads them into `plan.settings`, whether or not the check is on. Throws InputError.
  void (*configure)(Settings& settings, CheckPlan& plan) = nullptr;
  // Reads the user's files before anything is launched, and adds what the scripted model must say. Throws
  // InputError.
  void (*prepare)(CheckPlan& plan, Inputs& inputs) = nullptr;
  // Those files. A run is neither skipped nor resumed once one has changed.
  Strings (*files)(const CheckPlan& plan) = nullptr;
  // Its settings that move a figure. `history` compares only runs in which they are equal, so a new
  // one must be empty by default.
  std::string (*history_key)(const CheckPlan& plan) = nullptr;

  Stored stored;

  // What it must find out about a side before the run is planned. For a model that cannot chat this is the
  // whole preflight, and must fail the arm if it does not answer.
  void (*preflight)(CheckContext& context) = nullptr;

  // Looks for cases that nobody has listed, while the sides are up together on a tiny model, and records them
  // for `cases` to list. It may take `most_s`.
  void (*search)(const std::vector<TinyServer>& servers, double most_s) = nullptr;
  // What it does once a side.
  Cases (*cases)(const Known& known) = nullptr;
  Successors successors;
  CaseModels cases_need = CaseModels::users;
  // What their tries amount to. Without it, each case works or fails.
  Rulings (*compare)(const Comparison& comparison) = nullptr;
  // Whether the side is worth one more launch for its cases alone, now that the brackets are over.
  bool (*wants_follow_up)(const Run& run, const std::string& model, const std::string& side) = nullptr;
  // For a check that sizes its prompts by the baseline's context: the context that those prompts need. If a
  // candidate turns out to have less, the first bracket is fitted again.
  int (*context_needed)(const Run& run, const std::string& model) = nullptr;

  std::optional<Timed> timed;

  // Its rows and findings for one model, once its cases are in the report. Only `explain` can see the
  // verdicts of the timed cells.
  void (*assess)(const Assessment& assessment) = nullptr;
  void (*explain)(const Assessment& assessment) = nullptr;
  // Its part of the report. It is asked even when it is off, so that its JSON keys are always there.
  Section (*present)(const Report& report) = nullptr;

  std::optional<OwnCommand> command;
  // For `report LOG`. Throws InputError.
  Report (*read_log)(const std::string& file) = nullptr;

  int report_order = 100;  // the lowest first; of equal faults, the headline names the first

  bool has_cases() const { return cases != nullptr; }
  bool has_users_cases() const { return has_cases() && cases_need != CaseModels::scripted; }
  bool has_stand_in_cases() const { return has_cases() && cases_need >= CaseModels::all; }
  bool has_scripted_cases() const {
    return cases_need == CaseModels::scripted || cases_need == CaseModels::all;
  }
};

// The checks that the program has, in the order that they run. All else learns of them from here.
class CheckList {
 public:
  explicit CheckList(std::vector<Check> checks);

  const std::vector<Check>& all() const { return m_checks; }
  Strings names() const { return mapped(m_checks, &Check::name); }
  const Check& named(std::string_view name) const;
  // Just those of `plan`, if one is given.
  std::vector<const Check*> in_run_order(const CheckPlan* plan = nullptr) const;
  std::vector<const Check*> in_report_order(const CheckPlan* plan = nullptr) const;
  const Codec& codec() const { return m_codec; }

  // Makes these the plan's checks.
  void choose(CheckPlan& plan, const Strings& chosen) const;
  bool has_check_for(const CheckPlan& plan, ModelKind kind) const;
  // Makes it the plan of a model of this kind: the checks for the other kind go.
  void narrow_to(CheckPlan& plan, ModelKind kind) const;

 private:
  std::vector<Check> m_checks;
  Codec m_codec;
};

}  // namespace bracket
