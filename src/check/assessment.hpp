#pragma once

#include <string>
#include <vector>

#include "check/check.hpp"

namespace bracket {

// A reason why a side's verdict cannot be better than this. With `pass` it is a caveat.
struct Objection {
  std::string side;  // the baseline's objections count against every candidate
  Verdict verdict = Verdict::error;
  std::string reason;
  std::string model;  // empty when it is about the whole run
};

// What the verdict will be made from.
struct VerdictNotes {
  std::vector<Objection> objections;
  std::string why_it_passes;  // in a check's own words, for a lone side
  // For a run with nothing timed and no case:
  Strings tested_sides;
  std::string why_untested = "no case is for these checks";
};

// What a check is handed to judge one model.
struct Assessment {
  std::string check;  // its name
  const CheckList& all_checks;
  const Run& run;
  const std::string& model;
  Report& report;
  VerdictNotes& notes;

  const Plan& plan() const { return run.plan(); }
  const CheckPlan& check_plan() const { return plan().checks(model); }
  bool compares() const { return plan().compares(); }
  // The side that the others are held against. When there is only one, it is that one.
  const std::string& baseline() const { return plan().baseline().label; }
  Strings judged_sides() const { return plan().judged_sides(); }
  const Side& side(const std::string& label) const { return plan().side(label, plan().model(model)); }

  template <class Own>
  const Own& settings() const {
    return check_plan().settings.get<Own>();
  }

  template <class Record>
  std::vector<const Record*> records(const std::string& side) const {
    return records_of<Record>(run, side, model);
  }

  // These give null when there is none.
  template <class Record>
  const Record* first(const std::string& side) const {
    return first_record<Record>(run, side, model);
  }
  const ServerInfo* server(const std::string& side) const { return find_server_info(run, side, model); }
  const Launch* failure(const std::string& side) const { return first_failure(run, side, model); }
  const Schedule* schedule() const { return find_schedule(run, model); }

  // For a case that either works or fails. With one side, only `new_works` counts.
  Change change_of(bool old_works, bool new_works) const;

  // A case of this check, to fill in and add.
  CaseResult new_case(const std::string& side, const std::string& name, Change change = Change::not_testable,
                      const std::string& detail = "") const {
    return {model, side, check, name, change, detail};
  }

  // A finding gets the model's name in front when there are several.
  void add_finding(Severity severity, FindingCode code, const std::string& message) const;
  void warn(FindingCode code, const std::string& message) const {
    add_finding(Severity::warning, code, message);
  }
  void inform(FindingCode code, const std::string& message) const {
    add_finding(Severity::info, code, message);
  }

  // The verdict on the side can be no better than this.
  void add_objection(const std::string& side, Verdict verdict, const std::string& reason) const;

  // The same three, with a format and its arguments.
  template <class First, class... Rest>
  void warn(FindingCode code, fmt::format_string<const First&, const Rest&...> format, const First& first,
            const Rest&... rest) const {
    warn(code, fmt::format(format, first, rest...));
  }
  template <class First, class... Rest>
  void inform(FindingCode code, fmt::format_string<const First&, const Rest&...> format, const First& first,
              const Rest&... rest) const {
    inform(code, fmt::format(format, first, rest...));
  }
  template <class First, class... Rest>
  void add_objection(const std::string& side, Verdict verdict,
                     fmt::format_string<const First&, const Rest&...> format, const First& first,
                     const Rest&... rest) const {
    add_objection(side, verdict, fmt::format(format, first, rest...));
  }

  // Adds the case to the report. If it `blocks` and --accept does not name it, the side fails for `reason`.
  void add(CaseResult result, const std::string& reason) const;
  // The same, for a case that blocks if it has regressed or fails.
  void add(CaseResult result) const;

  // Adds a case about requests that failed, which --accept does not cover.
  void add_failed_requests(CaseResult result) const;

  // Whether the side already has a regression or an error against it, so that more time would change nothing.
  bool has_failed(const std::string& side) const;

  // "arm 3", counting as the report lists them.
  std::string arm_name(int launch) const;
  // "arms 3, 5 and 2 more".
  std::string arm_names(const std::vector<int>& launches) const;
};

// Whether a pattern of --accept names the case, as "name" or "check:name".
bool is_accepted_by(const std::string& pattern, const CaseResult& result);

// A failure to add to a case. `evidence` gives it a curl line.
CaseFailure failure_of(const Run& run, const Observation& seen, const std::string& expected,
                       const std::string& received);
void add_evidence(CaseFailure& failure, const Run& run, const Reproduction& evidence);

}  // namespace bracket
