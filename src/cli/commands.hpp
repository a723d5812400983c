#pragma once

#include <string>

#include "analysis/report.hpp"
#include "plan/options.hpp"
#include "report/formats.hpp"

// Each command gives the exit code, or throws InputError.
namespace bracket {

constexpr int k_exit_bad_input = 2;
constexpr int k_exit_error = 4;

struct Output {
  std::string format = "text";
  std::string folder;
};

// `compare` and `check`.
int run_command(const Options& options, const Output& output);
int doctor_command(Options options, const Output& output);
int report_command(const std::string& folder, const Output& output);
int model_command(const std::string& kind, const std::string& file);

Format parse_format(const std::string& name);
// Prints to stdout, and gives the report's exit code.
int print_report(const Report& report, Format format);

}  // namespace bracket
