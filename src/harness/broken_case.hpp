#pragma once

#include "base/lists.hpp"
#include "data/report.hpp"

namespace bracket {

// A case that this side newly fails, if any. A fast side that breaks tool calls must not be recommended.
inline const CaseResult* broken_case(const Report& report, const Standing& standing) {
  return find_or_null(report.cases, [&](const CaseResult& it) {
    return it.model == standing.model && it.side == standing.side && it.change == Change::regressed &&
           !it.accepted;
  });
}

}  // namespace bracket
