#pragma once

#include "harness/check.hpp"

namespace bracket {

const CheckList& all_checks();

}  // namespace bracket
