#include "checks/spec/timing_log.hpp"

#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>

namespace bracket {
namespace {

constexpr std::size_t k_longest_line = 4096;
enum Stage { prefill_line = 1, decode_line, acceptance_line, positions_line };

// Reads the figures of a line in order, and remembers whether all went well.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : m_rest(text) {}

  bool ok() const { return m_ok; }
  bool take(std::string_view word) {
    m_rest = trim(m_rest);
    if (!m_rest.starts_with(word)) return false;
    m_rest.remove_prefix(word.size());
    return true;
  }
  Scanner& expect(std::string_view word) {
    m_ok &= take(word);
    return *this;
  }
  template <class Number>
  Scanner& read(Number& value) {
    m_rest = trim(m_rest);
    const auto [end, error] = std::from_chars(m_rest.data(), m_rest.data() + m_rest.size(), value);
    m_ok &= error == std::errc() && value >= 0 && static_cast<double>(value) < 1e10;
    m_rest.remove_prefix(static_cast<std::size_t>(end - m_rest.data()));
    return *this;
  }

 private:
  std::string_view m_rest;
  bool m_ok = true;
};

// What follows the marker. A verbose log also holds requests, in which a user may have pasted a log.
std::optional<std::string_view> after(std::string_view line, std::string_view marker) {
  const void* found = memmem(line.data(), line.size(), marker.data(), marker.size());
  if (found == nullptr) return std::nullopt;
  const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - line.data());
  if (line.substr(0, at).find_first_of("\"'{") != std::string_view::npos) return std::nullopt;
  return line.substr(at + marker.size());
}

bool read_time(std::string_view text, double& ms, int& tokens) {
  return Scanner(text).expect("=").read(ms).expect("ms").expect("/").read(tokens).expect("tokens").ok();
}

std::optional<DraftCounts> read_acceptance(std::string_view text) {
  Scanner scanner(text);
  scanner.take("rate");
  double share = 0;
  DraftCounts counts;
  scanner.expect("=")
      .read(share)
      .expect("(")
      .read(counts.accepted)
      .expect("accepted")
      .expect("/")
      .read(counts.drafted)
      .expect("generated");
  return scanner.ok() && counts.accepted <= counts.drafted ? std::optional(counts) : std::nullopt;
}

std::vector<double> read_positions(std::string_view text) {
  Scanner scanner(text);
  scanner.expect("=").expect("(");
  std::vector<double> shares;
  do {
    scanner.read(shares.emplace_back());
  } while (scanner.ok() && scanner.take(","));
  return scanner.expect(")").ok() ? shares : std::vector<double>();
}

}  // namespace

void TimingLogReader::feed(std::string_view piece) {
  for (auto end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
    std::string_view line = piece.substr(0, std::min(end, k_longest_line));
    if (!m_partial.empty()) line = m_partial.append(line);
    read_line(line);
    m_partial.clear();
    piece.remove_prefix(end + 1);
  }
  if (m_partial.size() < k_longest_line) m_partial += piece.substr(0, k_longest_line);
}

void TimingLogReader::finish() {
  // Half an acceptance line must not leave the request as one that drafted nothing.
  m_request.has_garbled_drafts |= m_stage == decode_line && contains(m_partial, "draft");
  close_block();
}

void TimingLogReader::close_block() {
  m_request.is_garbled |= m_stage < decode_line;
  if (m_stage > 0) m_on_request(m_request);
  m_request = {};
  m_stage = 0;
}

void TimingLogReader::advance_to(int stage) {
  if (stage <= m_stage) close_block();
  m_request.is_garbled |= stage != m_stage + 1;
  m_stage = stage;
}

void TimingLogReader::read_line(std::string_view line) {
  if (const auto time = after(line, "eval time")) {
    // llama_perf's lines are sums over the life of the process.
    if (contains(line, "llama_perf") || contains(line, "llama_print_timings")) return;
    const bool is_prompt = contains(line, "prompt eval time");
    advance_to(is_prompt ? prefill_line : decode_line);
    const std::string text = strip_colour(*time);
    m_request.is_garbled |=
        is_prompt ? !read_time(text, m_request.timings.prompt_ms, m_request.timings.prompt_n)
                  : !read_time(text, m_request.timings.predicted_ms, m_request.timings.predicted_n);
  } else if (const auto counts = after(line, "draft acceptance")) {
    advance_to(acceptance_line);
    m_request.drafts = read_acceptance(strip_colour(*counts));
    if (m_request.drafts && m_request.drafts->accepted > m_request.timings.predicted_n)
      m_request.drafts.reset();
    m_request.has_garbled_drafts = !m_request.drafts;
  } else if (const auto shares = m_stage == acceptance_line ? after(line, "acc per pos") : std::nullopt) {
    advance_to(positions_line);
    m_request.by_position = read_positions(strip_colour(*shares));
  } else if (after(line, "speculative ")) {
    m_saw_checkpoints |= contains(line, k_checkpoints_line);
    m_saw_mtp |= contains(line, "mtp");
  }
}

void read_timing_log(const fs::path& path, TimingLogReader& reader) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw InputError("'{}' cannot be read: {}; give a log or a run folder", path.string(), last_error());
  std::string buffer(1U << 18U, '\0');
  std::optional<bool> is_utf16;  // as PowerShell redirects
  char last = '\n';
  while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    auto end = buffer.begin() + file.gcount();
    if (!is_utf16) is_utf16 = buffer.starts_with("\xFF\xFE") || buffer.starts_with("\xFE\xFF");
    if (*is_utf16) end = std::remove(buffer.begin(), end, '\0');
    if (end != buffer.begin()) last = *(end - 1);
    reader.feed({buffer.begin(), end});
  }
  if (last != '\n') reader.feed("\n");  // nothing more will come
  reader.finish();
}

std::optional<LoggedRequest> find_logged(std::string_view log, const Sample& sample) {
  constexpr double k_rounding_ms = 0.011;
  std::optional<LoggedRequest> found;
  TimingLogReader reader([&](const LoggedRequest& it) {
    if (it.timings.prompt_n == sample.prompt_n && it.timings.predicted_n == sample.predicted_n &&
        std::abs(it.timings.prompt_ms - sample.prompt_ms) < k_rounding_ms &&
        std::abs(it.timings.predicted_ms - sample.predicted_ms) < k_rounding_ms)
      found = it;
  });
  reader.feed(log);
  reader.finish();
  return found;
}

}  // namespace bracket
