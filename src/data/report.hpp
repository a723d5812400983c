#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/card.hpp"
#include "data/finding.hpp"
#include "data/reason.hpp"
#include "data/records.hpp"
#include "data/section.hpp"
#include "data/tries.hpp"

// The result of a run, in the shape of `-o json`. Percentages are new against old.
namespace bracket {

// In the run folder of a sweep.
constexpr const char* k_best_probe = "best.yaml";

inline Harm harm_of(const Cell& slower) {
  constexpr double k_half_as_long_again = -0.4;
  return slower.gain->estimate < k_half_as_long_again ? Harm::long_wait : Harm::wait;
}

// Where one side stands in one cell.
struct Place {
  Workload workload;
  Metric metric = Metric::prefill;
  double value = 0;
  double delta_pct = 0;
  int rank = 0;       // 1 and the number of sides that are clearly better
  bool tied = false;  // some other side cannot be told from it
};

// Where one side stands with one model.
struct Standing {
  std::string model;
  std::string side;
  std::optional<int> rank;
  Strings tied_with;
  std::vector<Place> places;
  std::string reason;      // why it has no rank
  bool is_beaten = false;  // by some side, clearly
};

// One model on one candidate, or on the only side.
struct ModelResult {
  std::string model;
  std::string side;
  Verdict verdict = Verdict::pass;
  std::string reason;
  std::optional<std::string> winner;  // the faster of it and the baseline; none when that cannot be told
  std::string config;  // what serves the model with the build that it should now have, to paste
};

// `changed` differs, and is no worse. `pass` and `fail` are for one side alone, or against a fixed limit.
BRACKET_NAMED_ENUM(Change, regressed, fixed, both_pass, both_fail, changed, inconclusive, not_testable, pass,
                   fail);

// Whether a case with this change keeps its side from passing.
constexpr bool is_blocking(Change change) {
  return change == Change::regressed || change == Change::fail || change == Change::inconclusive;
}

// Stands for the check of the cases that are about starting, and staying alive.
constexpr const char* k_launch_cases = "launch";

// What a failing case received, and how to repeat it.
struct CaseFailure {
  std::string side;
  Outcome kind = Outcome::pass;
  Variant variant = Variant::unstreamed;
  std::string place;
  std::string expected;
  std::string received;
  std::string request;  // full paths
  std::string reply;
  std::string server;
  std::string curl;
  int error_status = 0;  // as in a Try
  int launch = 0;
  std::optional<Reproduction> evidence;  // from which the four above are made
};

// How one case went on one side, against the baseline where there is one.
struct CaseResult {
  std::string model;
  std::string side;
  std::string check;
  std::string name;
  Change change = Change::both_pass;
  std::string detail;
  std::string summary;  // the detail without what was expected and received
  bool blocks = false;  // it stands in the way of a pass
  std::optional<CaseFailure> failure;
  bool is_notable = false;  // a mere change, but one for the first screen
  bool accepted = false;    // it would block, but the user knows of it
  bool is_listed = true;    // among the cases of a page; otherwise a table or a finding tells of it
  bool is_tool_call = false;
  Harm harm = Harm::request;
  // A regression is tried again on fresh servers, unless it `is_counted`: proven by many requests already.
  bool is_counted = false;
  std::string source;  // the case to run for that, where it is not this one
  Tally first_on_old;  // where it was tried more than once at first
  Tally first_on_new;
  Tally retried_on_new;
  std::optional<double> size;   // of a fault that comes in degrees, as a logarithm
  bool is_unconfirmed = false;  // it failed at first, but the retries have not shown that only this side does
  bool is_optional = false;     // nobody asked for it, so the headline need not say that it was not tested
  std::string headline;         // the reason why the side fails, if the case blocks
  std::string caveat;           // one that a pass must mention
  std::string cause;            // in a few words; failures with the same one are told together
  std::string cure;             // the flag with which the side passes it
  // It fails only on a server that has served other requests: those of these cases, where they are known.
  std::optional<std::vector<CaseId>> lead_in;

  int count = 1;        // of the generated cases that it stands for
  std::string trigger;  // what in the request brings it on, where its check can say

  const std::string& case_to_run() const { return source.empty() ? name : source; }
};

// What one check was asked to test on one side, and did not.
struct Untested {
  std::string model;
  std::string side;
  std::string check;
  bool is_whole = false;  // the check tested nothing
  Strings cases;
  int tested_cases = 0;
  std::string reason;
  bool accepted = false;
  bool lacked_time = false;
  int late_cases = 0;  // those of the cases that there was no time for
};

struct SideResult {
  std::string side;
  std::optional<Verdict> verdict;  // none for the baseline
  std::string reason;
  std::string command;
  bool has_caveat = false;  // it passes, but the reason names something that the verdict does not weigh
  std::optional<Build> build;
  bool is_plain_pass = false;  // with no caveat, and with all tested
  std::string name;            // what the user calls its build, as "b9222"; otherwise its label
  bool has_core = false;       // it and the baseline have got through the core cases, with every model
  Card card;
};

struct ArmResult {
  std::string side;
  std::string model;
  int launch = 0;
  int bracket = 0;
  std::optional<Ending> ending;
  std::string log;
  std::optional<int> gpu_layers;
  std::optional<Conditions> conditions;
  double started_s = 0;
  double ended_s = 0;
  int resumes = 0;  // how often the run had been resumed
  bool is_interleaved = false;
};

// Where one side has one model.
struct SideOffload {
  std::string model;
  std::string side;
  Offload offload;
};

struct TracePoint {
  double at_s = 0;
  double value = 0;
  int launch = 0;
};

// The valid requests of one cell over time, on every side.
struct Trace {
  std::string model;
  Workload workload;
  Metric metric = Metric::prefill;
  Unit unit = Unit::tokens_per_s;
  std::vector<TracePoint> points;
  std::size_t requests = 0;      // more than the points, when those are only a sample
  std::vector<double> old_arms;  // their levels
};

// A figure that `history` follows, though no cell holds it.
struct LoneFigure {
  std::string model;
  std::string side;
  std::string workload;
  Metric metric = Metric::prefill;
  Unit unit = Unit::tokens_per_s;
  std::optional<double> value;
};

// A check's result in a few words, to stand beside a side's speed in a ranking or a roster.
struct SideBrief {
  std::string model;
  std::string side;
  std::string check;
  Phrase phrase;
  std::string drawback;  // what must be said wherever the side is named a winner
};

// The two things that the user may do, where that is not to switch builds or not.
struct Alternatives {
  std::string act;    // "turn MTP on"
  std::string leave;  // "leave MTP off"
};

struct Report {
  int format = k_format;
  Verdict verdict = Verdict::error;
  std::string reason;    // the worst of `reasons` in one sentence
  Phrase advice;         // "PASS, safe to switch"
  std::string headline;  // it follows that, in the first line
  Reasons reasons;
  bool compares = true;
  bool interleaved = false;
  bool ranks = false;
  bool was_skipped = false;  // it is an earlier run's, given in place of a new one
  bool is_quick = false;
  bool is_log = false;  // it sums up a plain server log, not a run
  double margin_pct = 0;
  std::uint64_t seed = 0;
  std::string created;
  std::string version;  // of the tool that measured
  double seconds = 0;
  std::string folder;
  Host host;
  std::vector<SideResult> sides;
  std::vector<ArmResult> arms;
  std::vector<SideOffload> offloads;
  std::vector<Cell> cells;
  std::vector<Trace> traces;
  std::vector<LoneFigure> lone_figures;
  std::vector<CaseResult> cases;
  std::vector<Untested> untested;
  std::vector<LeftOut> left_out;
  std::optional<Alternatives> choice;
  std::string accept;                 // the value of --accept that covers every case that blocks
  std::string bisect;                 // the command that finds the commit behind a regression
  std::optional<Note> how_to_switch;  // after a pass
  std::vector<Finding> findings;
  std::vector<ModelResult> models;
  std::vector<Standing> ranking;  // by model, the best first
  std::vector<SideBrief> briefs;
  std::vector<CardNote> card_notes;
  std::optional<double> needed_budget_s;  // for all that did not fit
  bool is_partial = false;                // it was stopped, or ran out of time, with cases still to run
  Strings best;                           // the sides of k_best_probe
  bool lists_build_files = true;          // of a lone side
  ByType results;                         // the checks' own rows
  std::vector<Section> sections;          // what the checks make of those, the timed ones first

  template <class Row>
  const std::vector<Row>& rows() const {
    return results.get<std::vector<Row>>();
  }
  template <class Row>
  void add_row(Row row) {
    results.edit<std::vector<Row>>().push_back(std::move(row));
  }

  Policy policy() const { return ranks ? Policy::best_side_wins : Policy::every_side_must_pass; }
  const SideResult& worst_side() const { return *std::ranges::max_element(sides, {}, &SideResult::verdict); }
  bool is_roster() const { return !models.empty() && models.front().model != models.back().model; }
  // "name: " in a roster, and otherwise nothing.
  std::string about(const std::string& model) const { return is_roster() ? model + ": " : ""; }
  std::size_t place_of(const std::string& side) const {
    return static_cast<std::size_t>(std::ranges::find(sides, side, &SideResult::side) - sides.begin());
  }
};

}  // namespace bracket
