#pragma once

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <sstream>

namespace bracket::test {

// RapidCheck with a fixed seed, so that a failure repeats.
template <class Testable>
void check_property(Testable testable, int cases = 200) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = cases;
  const auto result = rc::detail::checkTestable(testable, rc::detail::TestMetadata(), params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), message.str());
}

}  // namespace bracket::test
