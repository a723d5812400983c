#pragma once

#include "check/check.hpp"

namespace bracket {

const CheckList& all_checks();

}  // namespace bracket
