#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/sample.hpp"
#include "llama/client/reply.hpp"

// The block of timings that a server logs after each request. Its `statistics` lines are cumulative, and
// count drafts that were never tried, so they are passed over.
namespace bracket {

// With a draft model, some builds that log this overstate their acceptance.
constexpr std::string_view k_checkpoints_line = "speculative decoding will use checkpoints";

struct LoggedRequest {
  Timings timings;
  std::optional<DraftCounts> drafts;
  std::vector<double> by_position;
  bool is_garbled = false;  // a line of its times is missing or cannot be read
  bool has_garbled_drafts = false;

  bool is_whole() const { return !is_garbled && !has_garbled_drafts; }
};

// Takes a log in pieces of any size, in constant memory.
class TimingLogReader {
 public:
  explicit TimingLogReader(std::function<void(const LoggedRequest&)> on_request)
      : m_on_request(std::move(on_request)) {}

  void feed(std::string_view piece);
  // Hands on the last block. A last line with no line end may be unfinished, and is not read.
  void finish();
  bool drafts_from_checkpoints() const { return m_saw_checkpoints && !m_saw_mtp; }

 private:
  void read_line(std::string_view line);
  void advance_to(int stage);
  void close_block();

  std::function<void(const LoggedRequest&)> m_on_request;
  std::string m_partial;
  LoggedRequest m_request;
  bool m_saw_checkpoints = false;
  bool m_saw_mtp = false;
  int m_stage = 0;  // how many of a block's lines, in their order, have been passed
};

// Feeds it the whole file, and finishes. Throws InputError.
void read_timing_log(const fs::path& path, TimingLogReader& reader);

// The log has no request ids, so a block belongs to the sample whose counts and times it repeats.
std::optional<LoggedRequest> find_logged(std::string_view log, const Sample& sample);

}  // namespace bracket
