#pragma once

#include "harness/check.hpp"

namespace bracket {

// Which of the user's own texts a run has sent, and so what a bug report about one check must leave out.
class UsersTexts {
 public:
  // `check` may also be the health or the launch of a server.
  UsersTexts(const CheckList& checks, const CheckPlan& plan, const std::string& check);

  bool any() const { return m_any; }
  bool has_scenarios() const { return m_has_scenarios; }
  // As with a recorded session.
  bool check_reads_files() const { return m_check_reads_files; }
  bool may_be_in_request() const { return m_may_be_in_request; }
  // Whether the user may have chosen the name of this case or workload.
  bool may_have_named(const std::string& name, bool is_workload) const;

 private:
  bool m_any = false;
  bool m_has_scenarios = false;
  bool m_check_reads_files = false;
  bool m_check_sends_scenarios = false;
  bool m_may_be_in_request = false;
};

}  // namespace bracket
