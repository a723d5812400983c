#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

namespace bracket {

Page lay_out(const Report& report);

// What someone else needs to know of the builds and the machine, for a page that will be shared.
void add_particulars(Page& page, const Report& report);

}  // namespace bracket
