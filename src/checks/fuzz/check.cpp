#include "checks/fuzz/fuzz.hpp"
#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {
namespace fuzz {

BRACKET_FIELDS(Observed, law, holds, expected, received, basis, scores, speech)
BRACKET_FIELDS(FamilyCount, family, cases)
BRACKET_FIELDS(FoundCase, launch, name, scripts)
BRACKET_FIELDS(Searched, launch, counts, flukes_on_old, flukes_on_new, first_fluke)

}  // namespace fuzz

// Generates what clients send, and holds both builds to laws that need no expected answer.
Check fuzz_check() {
  using namespace fuzz;
  return {
      .name = k_fuzz,
      .runs = ByDefault::when_comparing,
      .stored = {.values = values_of<Observed>(),
                 .records = {record_named<FoundCase>("fuzz_case"), record_named<Searched>("fuzz_search")}},
      .search = search_on,
      .cases = fuzz_cases,
      .successors = successors(),
      .cases_need = CaseModels::all,
      .compare = compare_fuzz};
}

}  // namespace bracket
