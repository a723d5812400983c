#include <fnmatch.h>

#include <utility>

#include "command/script/reader.hpp"
#include "util/error.hpp"
#include "util/lists.hpp"

namespace bracket {
namespace {

constexpr int k_most_steps = 20'000;
constexpr int k_deepest_call = 200;
constexpr int k_most_rounds = 200;

// It already names its script and line.
struct PlacedError : InputError {
  using InputError::InputError;
};

}  // namespace

ScriptReading ScriptReader::read() {
  run_file(m_call.name, m_call.text);
  if (!m_reading.starts.empty()) m_reading.early_exit.clear();
  return std::move(m_reading);
}

WordExpander ScriptReader::expander() {
  return {m_state.variables, [this](std::string_view script) { return output_of(script); }};
}

std::string ScriptReader::doubt() const {
  return fmt::format("the test at line {}", m_line);
}

std::string ScriptReader::place() const {
  return fmt::format("{}:{}", m_file, m_line);
}

Truth ScriptReader::run_file(const std::string& name, const std::string& text) {
  try {
    m_trees.push_back(parse_script(text));
  } catch (const InputError& error) {
    throw PlacedError("{}:{}", name, error.what());
  }
  const std::string caller = std::exchange(m_file, name);
  const int line = m_line;
  const Truth truth = run_to(Flow::returned, [&] { return run(m_trees.back()); });
  m_file = caller;
  m_line = line;
  return truth;
}

// Text inside a line keeps that line's number.
Truth ScriptReader::run_text(std::string_view text) {
  return run(m_trees.emplace_back(
      parse_script(std::string(static_cast<std::size_t>(m_line - 1), '\n').append(text))));
}

Truth ScriptReader::in_subshell(const Way& work) {
  ShellState outside = m_state;
  const Truth truth = run_to(Flow::exited, work);
  outside.output = std::move(m_state.output);
  m_state = std::move(outside);
  return truth;
}

std::string ScriptReader::output_of(std::string_view script) {
  const std::string before = std::exchange(m_state.output, "");
  const std::string typed = fmt::format("$({})", shorten(trim(script), 60));
  const Strings passed_over = m_passed_over;
  in_subshell([&] {
    return run_text(trim(script).starts_with('<') ? "cat " + std::string(trim(script).substr(1)) : script);
  });
  m_passed_over = passed_over;
  const std::string output = std::exchange(m_state.output, before);
  return why_unknown(output) ? unknown_value(typed) : output.substr(0, output.find_last_not_of('\n') + 1);
}

// Work that `end`, such as a `return`, may leave early, perhaps on only one of the ways that it can go.
Truth ScriptReader::run_to(Flow end, const Way& work) {
  const auto earlier = std::exchange(m_left_early, {});
  Truth truth = work();
  if (m_state.flow <= end) m_state.flow = Flow::on;
  for (auto& [state, why] : std::exchange(m_left_early, earlier)) {
    if (state.flow > end) {
      m_left_early.emplace_back(std::move(state), why);
      continue;
    }
    state.flow = Flow::on;
    join_ways(std::move(state), why);
    truth = Truth::unknown;
  }
  return truth;
}

void ScriptReader::join_ways(ShellState other, const std::string& why) {
  if (m_state.flow > other.flow) std::swap(m_state, other);
  if (other.flow == m_state.flow)
    m_state.merge(other, why);
  else if (other.flow != Flow::exited)
    m_left_early.emplace_back(std::move(other), why);
}

Truth ScriptReader::fork(const Way& test, const Way& if_true, const Way& if_false) {
  const int looks = m_looks;
  const Truth truth = test();
  if (m_state.flow != Flow::on) return truth;
  const bool has_looked = m_looks > looks;
  const std::string why = doubt();
  const ShellState before = m_state;
  const int starts = m_start_count;
  const Truth first = truth == Truth::no ? if_false() : if_true();
  // A guard against a missing file is passed over: a run has its own, and -m may name another file.
  const bool is_guard = has_looked && m_state.flow == Flow::exited && m_start_count == starts;
  if (truth != Truth::unknown && !is_guard) return first;
  ShellState other = std::exchange(m_state, before);
  const Truth second = truth == Truth::no ? if_true() : if_false();
  join_ways(std::move(other), why);
  return is_guard || first == second ? second : Truth::unknown;
}

Truth ScriptReader::run(const Statement& statement) {
  if (m_state.flow != Flow::on) return Truth::unknown;
  m_line = statement.line;
  if (++m_steps > k_most_steps || ++m_depth > k_deepest_call)
    throw PlacedError("{}: the script goes on too long to be read; give the server's command itself",
                      place());
  try {
    const Truth truth = run_by_kind(statement);
    --m_depth;
    return truth;
  } catch (const PlacedError&) {
    throw;
  } catch (const InputError& error) {
    throw PlacedError("{}: {}", place(), error.what());
  }
}

Truth ScriptReader::run_by_kind(const Statement& statement) {
  using enum Statement::Kind;
  const auto part = [&](std::size_t i) { return [this, &statement, i] { return run(statement.parts[i]); }; };
  Truth truth = Truth::yes;
  switch (statement.kind) {
    case simple:
      return run_simple(statement.words);
    case sequence:
      for (const auto& it : statement.parts) truth = m_state.flow == Flow::on ? run(it) : truth;
      return truth;
    case both:
      return fork(part(0), part(1), [] { return Truth::no; });
    case either:
      return fork(
          part(0), [] { return Truth::yes; }, part(1));
    case negation:
      return opposite(part(0)());
    case pipeline:
      return run_pipeline(statement.parts);
    case subshell:
      return in_subshell(part(0));
    case branch:
      return fork(part(0), part(1), part(2));
    case loop:
      return run_to(Flow::broken, [&] { return run_loop(statement); });
    case each:
      return run_to(Flow::broken, [&] { return run_each(statement); });
    case choice:
      return run_choice(statement, plain_text(expander().whole(statement.words[0])), 0);
    case function:
      m_functions[statement.words[0]] = statement.parts.data();
  }
  return truth;
}

// Of all filters, only `head -1` is common enough to know.
Truth ScriptReader::run_pipeline(const std::vector<Statement>& parts) {
  const std::string before = std::exchange(m_state.output, "");
  for (const Statement& part : parts) {
    const std::string input = m_state.output;
    const bool takes_first = is_one_of(join(part.words, ""), {"head-1", "head-n1"});
    if (!takes_first) in_subshell([&] { return run(part); });
    if (&part != parts.data()) m_state.output = takes_first ? split(input, '\n')[0] : unknown_value("a pipe");
  }
  m_state.output.insert(0, before);
  return Truth::unknown;
}

Truth ScriptReader::run_round(const Statement& body) {
  return run_to(Flow::continued, [&] { return run(body); });
}

// A loop that restarts the server has shown all in its first round.
Truth ScriptReader::run_loop(const Statement& loop) {
  const int starts = m_start_count;
  Truth goes_on = Truth::yes;
  for (int round = 0; goes_on == Truth::yes && m_state.flow == Flow::on && m_start_count == starts; ++round) {
    fork([&] { return goes_on = round < k_most_rounds ? run(loop.parts[0]) : Truth::unknown; },
         [&] { return run_round(loop.parts[1]); }, [] { return Truth::yes; });
  }
  return Truth::unknown;
}

Truth ScriptReader::run_each(const Statement& loop) {
  for (const auto& item : expander().words({loop.words.begin() + 1, loop.words.end()})) {
    if (m_state.flow != Flow::on) break;
    const bool is_pattern = contains(item, "*");
    m_state.set(loop.words[0], {is_pattern ? unknown_value("the files that match " + item) : item});
    const int outer_round = std::exchange(m_round, m_steps);
    run_round(loop.parts[0]);
    m_round = outer_round;
  }
  return Truth::unknown;
}

Truth ScriptReader::run_choice(const Statement& choice, const std::string& subject, std::size_t index) {
  if (index == choice.parts.size()) return Truth::yes;
  const auto test = [&] {
    m_line = choice.line;
    const Strings patterns =
        mapped(choice.parts[index].words, [&](const auto& it) { return plain_text(expander().whole(it)); });
    if (why_unknown(subject + join(patterns, "")) && !has(patterns, "*")) return Truth::unknown;
    return truth_of(std::ranges::any_of(
        patterns, [&](const auto& it) { return fnmatch(it.c_str(), subject.c_str(), 0) == 0; }));
  };
  return fork(
      test, [&] { return run(choice.parts[index]); }, [&] { return run_choice(choice, subject, index + 1); });
}

}  // namespace bracket
