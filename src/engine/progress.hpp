#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/text.hpp"
#include "llama/builds/cache_folders.hpp"

namespace bracket {

// Tells stderr how the run is going: one redrawn line on a terminal, plain lines in a pipe.
class Progress {
 public:
  // A quiet one says nothing.
  explicit Progress(bool is_quiet);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // A line that stays.
  void say(const std::string& text);
  // A new stage, such as an arm.
  void begin(const std::string& stage);
  // What the stage is doing just now. A pipe gets a line when a check begins, and now and then.
  void show(const std::string& check, const std::string& detail);
  // The time until the next decision, and if the run may go on after it, until the end of the budget.
  void expect(double seconds, std::optional<double> at_most_s);
  void expect_unknown(double at_most_s);
  // For what gets a build during this stage.
  Reporter reporter() {
    return {[this](const std::string& text) { say("  " + text); },
            [this](const std::string& text) { show("", text); }};
  }

 private:
  void say_with_time(const std::string& text);
  std::string time_left() const;
  void draw() const;

  bool m_is_quiet;
  bool m_redraws;
  std::string m_stage;
  std::set<std::string> m_named_checks;
  std::string m_detail;
  double m_last_line_s = 0;
  std::optional<double> m_expected_end;
  std::optional<double> m_latest_end;
  bool m_done = false;
  std::mutex m_mutex;
  std::condition_variable m_wake;
  std::thread m_ticker;
};

}  // namespace bracket
