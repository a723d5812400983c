#pragma once

#include <deque>

#include "command/script/shell_state.hpp"
#include "command/script/syntax.hpp"

namespace bracket {

// Walks through a script as a shell would. Where a test cannot be decided it goes both ways, and what then
// differs is unknown. flow.cpp has the compound statements, and commands.cpp the simple ones.
class ScriptReader {
 public:
  explicit ScriptReader(const ScriptCall& call) : m_call(call), m_state(ShellState::at_start(call)) {}

  ScriptReading read();

 private:
  using Flow = ShellState::Flow;
  using Fields = std::vector<WordExpander::Field>;
  using Way = std::function<Truth()>;

  WordExpander expander();
  std::string doubt() const;
  std::string place() const;
  Truth run_file(const std::string& name, const std::string& text);
  Truth run_text(std::string_view text);
  Truth in_subshell(const Way& work);
  std::string output_of(std::string_view script);
  Truth run_to(Flow end, const Way& work);
  void join_ways(ShellState other, const std::string& why);
  Truth fork(const Way& test, const Way& if_true, const Way& if_false);
  Truth run(const Statement& statement);
  Truth run_by_kind(const Statement& statement);
  Truth run_pipeline(const std::vector<Statement>& parts);
  Truth run_round(const Statement& body);
  Truth run_loop(const Statement& loop);
  Truth run_each(const Statement& loop);
  Truth run_choice(const Statement& choice, const std::string& subject, std::size_t index);

  Truth run_simple(const Strings& typed);
  Truth declare(const Strings& typed);
  Truth run_fields(Fields fields);
  static Strings values_from(const Fields& fields, std::size_t first);
  std::optional<Truth> run_builtin(const Strings& words, const Fields& fields);
  Truth leave(const Strings& words);
  Truth ask_user(const Strings& names);
  Truth call_function(const Statement& body, Strings arguments);
  Truth source(const std::string& name);
  std::optional<Truth> run_inner_script(const Strings& words, const Fields& fields);
  Truth run_program(const Strings& words, const Fields& fields);
  void note_start(const Fields& fields);

  const ScriptCall& m_call;
  ShellState m_state;
  std::vector<std::pair<ShellState, std::string>> m_left_early;  // with the doubt that each hangs on
  std::vector<ScriptVariables> m_shadowed;                       // by the functions under way
  std::map<std::string, const Statement*> m_functions;
  std::deque<Statement> m_trees;
  ScriptReading m_reading;
  Strings m_passed_over;
  std::string m_unseen_variables;  // an obstacle to any start from here on
  std::string m_last_said;
  std::string m_file;
  int m_line = 1;
  int m_start_count = 0;
  int m_round = 0;
  int m_looks = 0;
  int m_steps = 0;
  int m_depth = 0;
};

}  // namespace bracket
