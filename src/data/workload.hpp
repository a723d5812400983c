#pragma once

#include <any>
#include <string>

namespace bracket {

// One thing that a timed check measures, such as "pp1024+tg256". Its sizes are the check's own business.
struct Workload {
  std::string check;
  std::string name;
  std::string total;        // the name of the workload that sums up this one and its like, if any does
  bool is_natural = false;  // its replies end by themselves, and are not forced to a length
  int context_needed = 0;
  std::any sizes;
  std::string options;  // ours that ask for just this one, if any do

  template <class Sizes>
  const Sizes& as() const {
    return std::any_cast<const Sizes&>(sizes);
  }

  bool operator==(const Workload& other) const { return name == other.name && check == other.check; }
  bool is_total() const { return total == name; }
  bool is_part() const { return !total.empty() && !is_total(); }
  bool covers(const Workload& other) const {
    return (name == other.name || name == other.total) && check == other.check;
  }
};

struct Batch {
  Workload workload;
  int repetitions = 0;
};

// As llama-bench writes it: "pp1024+tg256 @ d32768". A length may be a range.
inline std::string lengths_name(const std::string& prompt, const std::string& reply, int depth) {
  return "pp" + prompt + "+tg" + reply + (depth == 0 ? "" : " @ d" + std::to_string(depth));
}

}  // namespace bracket
