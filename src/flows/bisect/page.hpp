#pragma once

#include "data/page.hpp"
#include "flows/bisect/bisection.hpp"

namespace bracket {

constexpr std::size_t k_most_listed_suspects = 15;

// "10.2% slower", or how the case fails.
std::string step_detail(const Fault& fault, const Placement& step);

// The first line, after the verdict.
std::string reason_of(const Bisection& bisection);

// A line for each culprit, with whole hashes, for a bug report.
Strings first_bad_commits(const Bisection& bisection, const FaultSearch& search);

Page lay_out(const Bisection& bisection);
std::string render_json(const Bisection& bisection);

}  // namespace bracket
