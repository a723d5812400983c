#pragma once

#include <string>
#include <vector>

#include "data/run.hpp"

namespace bracket {

// A run so far, as it concerns one model.
struct RunView {
  const Run& run;
  const std::string& model;

  const Plan& plan() const { return run.plan(); }
  const CheckPlan& check_plan() const { return plan().checks(model); }
  bool compares() const { return plan().compares(); }
  // The side that the others are held against. When there is only one, it is that one.
  const std::string& baseline() const { return plan().baseline().label; }
  const Side& side_named(const std::string& label) const { return plan().side(label, plan().model(model)); }

  template <class Own>
  const Own& settings() const {
    return check_plan().settings.get<Own>();
  }

  Tries tries(const std::string& side, std::string_view check) const {
    return first_tries(run, side, model, check);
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
};

}  // namespace bracket
