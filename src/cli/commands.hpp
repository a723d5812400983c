#pragma once

#include <string>

#include "flows/bisect/build_range.hpp"
#include "plan/combine.hpp"
#include "report/formats.hpp"

// Each command gives the exit code, or throws InputError.
namespace bracket {

constexpr int k_exit_bad_input = 2;
constexpr int k_exit_error = 4;

// `compare`, `check` and `run`.
int run_command(const CheckList& checks, const RunOptions& options, const Strings& typed);
int resume_command(const CheckList& checks, const std::string& folder, const Flags& flags);
// `run` is empty, or the folder of a run or of a search.
struct BisectRequest {
  std::string run;
  TypedEnds ends;
  Flags flags;
  bool is_dry = false;
  Strings typed;
};
int bisect_command(const CheckList& checks, const BisectRequest& request);
int resume_bisection(const CheckList& checks, const std::string& folder, const Flags& flags);
int history_command(const CheckList& checks, const std::string& results, const Settings& settings);
int dry_run_command(const CheckList& checks, const RunOptions& options);
int doctor_command(const CheckList& checks, RunOptions options);
int report_command(const CheckList& checks, const std::string& folder, const Settings& settings);
int record_command(const std::string& server, const std::string& address, const std::string& file,
                   const Settings& settings);
int model_command(const std::string& kind, const std::string& file);

struct Output {
  Format format = Format::text;
  bool verbose = false;
  bool is_quiet = false;  // a pass is not printed
  Strings issue_cases;    // patterns for the regression that -o issue tells of
};

Output parse_output(const Settings& settings);
Terminal stdout_terminal(const Output& output);

// Prints to stdout, and gives the report's exit code.
int print_report(const CheckList& checks, const Report& report, const Output& output);
int print_bisection(const CheckList& checks, const Bisection& bisection, const Output& output);

void print_warnings(const Strings& warnings);

}  // namespace bracket
