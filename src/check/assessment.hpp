#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"
#include "model/run.hpp"

// The parts of the analysis. Each looks at one model from one angle and adds what it sees.
namespace bracket {

// A reason why a side's verdict cannot be better than this. With `pass` it is a caveat.
struct Objection {
  std::string side;  // the baseline's objections count against every candidate
  Verdict verdict = Verdict::error;
  std::string reason;
  std::string model;  // empty when it is about the whole run
};

struct Assessment {
  const Run& run;
  const std::string& model;
  Report& report;
  std::vector<Objection>& objections;

  const Plan& plan() const { return run.plan(); }
  const CheckPlan& checks() const { return plan().checks(model); }
  const std::string& baseline() const { return plan().baseline().label; }
  // The sides that get a verdict: the candidates, or the only side.
  std::vector<std::string> judged_sides() const;

  // A finding gets the model's name in front when there are several.
  void find(Severity severity, const std::string& code, const std::string& message) const;
  void object(const std::string& side, Verdict verdict, const std::string& reason) const;

  // Adds the case to the report. One that blocks is objected to for `reason`, unless the user has accepted
  // it.
  void add(CaseResult result, const std::string& reason) const;
  // The same, for a case that blocks if it has regressed or fails.
  void add(CaseResult result) const;

  // Whether the side already has a regression or an error against it, so that more time would change nothing.
  bool is_lost(const std::string& side) const;

  // "arm 3", counting as the report lists them.
  std::string arm_name(int launch) const;
  // "arms 3, 5 and 2 more".
  std::string arm_names(const std::vector<int>& launches) const;
};

// Whether a pattern of --accept names the case, as "name" or "check:name".
bool is_accepted_by(const std::string& pattern, const CaseResult& result);

// Starting and staying alive.
void assess_launches(const Assessment& assessment);
// What the sides are: their code and their settings.
void assess_builds(const Assessment& assessment);
// The checks that run once a side.
void assess_parser(const Assessment& assessment);
void assess_tools(const Assessment& assessment);
void assess_api(const Assessment& assessment);
void assess_recall(const Assessment& assessment);
void assess_cache(const Assessment& assessment);
void assess_memory(const Assessment& assessment);
// Replies that were left out, and clocks that disagree.
void assess_samples(const Assessment& assessment);
// How the replies of the spec check were drafted. It explains the speed cells, so it follows them.
void assess_drafting(const Assessment& assessment);
// Each level's figures and failures. Its cells are among the speed cells.
void assess_load(const Assessment& assessment);
// The speed cells.
void assess_cells(const Assessment& assessment);
// What else the machine was doing. Comes last, since it says more when something is inconclusive.
void assess_conditions(const Assessment& assessment);

}  // namespace bracket
