#include "engine/progress.hpp"

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/masking.hpp"
#include "base/os/terminal.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

constexpr std::string_view k_clear_line = "\r\x1b[K";

std::size_t terminal_width() {
  const int columns = terminal_columns(Standard::error);
  return columns > 0 ? static_cast<std::size_t>(columns) : 80;
}

}  // namespace

Progress::Progress(bool is_quiet)
    : m_is_quiet(is_quiet), m_redraws(!is_quiet && is_capable_terminal(Standard::error)) {
  if (!m_redraws) return;
  m_ticker = std::thread([this] {
    std::unique_lock lock(m_mutex);
    while (!m_wake.wait_for(lock, std::chrono::milliseconds(500), [this] { return m_done; })) draw();
  });
}

Progress::~Progress() {
  if (!m_redraws) return;
  {
    const std::scoped_lock lock(m_mutex);
    m_done = true;
  }
  m_wake.notify_one();
  m_ticker.join();
  write_to(Standard::error, k_clear_line);
}

void Progress::say(const std::string& text) {
  if (m_is_quiet) return;
  const std::scoped_lock lock(m_mutex);
  write_to(Standard::error, fmt::format("{}{}\n", m_redraws ? k_clear_line : "", printable(masked(text))));
}

void Progress::begin(const std::string& stage) {
  if (!m_redraws) {
    // Short rounds would otherwise name their check over and over.
    constexpr double k_short_stage_s = 10;
    if (now_s() - m_last_line_s > k_short_stage_s || m_named_checks.size() > 1) m_named_checks.clear();
    return say_with_time(stage);
  }
  const std::scoped_lock lock(m_mutex);
  m_stage = stage;
  m_detail.clear();
  draw();
}

void Progress::show(const std::string& check, const std::string& detail) {
  constexpr double k_longest_silence_s = 30;
  const std::string line = check.empty() ? detail : check + ", " + detail;
  if (!m_redraws) {
    const bool is_new = !check.empty() && m_named_checks.insert(check).second;
    if (is_new || now_s() - m_last_line_s > k_longest_silence_s) say_with_time("  " + line);
    return;
  }
  const std::scoped_lock lock(m_mutex);
  m_detail = line;
}

void Progress::expect(double seconds, std::optional<double> at_most_s) {
  const std::scoped_lock lock(m_mutex);
  m_expected_end = now_s() + seconds;
  m_latest_end = at_most_s && *at_most_s > seconds ? std::optional(now_s() + *at_most_s) : std::nullopt;
}

void Progress::expect_unknown(double at_most_s) {
  const std::scoped_lock lock(m_mutex);
  m_expected_end.reset();
  m_latest_end = now_s() + at_most_s;
}

void Progress::say_with_time(const std::string& text) {
  m_last_line_s = now_s();
  say(text + (time_left().empty() ? "" : " (" + time_left() + ")"));
}

std::string Progress::time_left() const {
  const double now = now_s();
  const std::string latest = m_latest_end > now ? format_seconds(*m_latest_end - now) : "";
  const bool expects =
      m_expected_end > now + (latest.empty() ? 0 : 1) && format_seconds(*m_expected_end - now) != latest;
  if (!expects) return latest.empty() ? "" : fmt::format("up to {} left", latest);
  return fmt::format("{}{} left", latest.empty() ? "about " : "",
                     format_seconds(*m_expected_end - now) + (latest.empty() ? "" : " to " + latest));
}

void Progress::draw() const {
  std::string line = time_left().empty() ? m_stage : fmt::format("[{}] {}", time_left(), m_stage);
  if (!m_detail.empty()) line += " | " + m_detail;
  line = printable(masked(line));
  write_to(Standard::error,
           fmt::format("{}{}", k_clear_line, line.substr(0, utf8_floor(line, terminal_width() - 1))));
}

}  // namespace bracket
