#pragma once

#include "formats/page.hpp"

namespace bracket {

// What the cache and the memory checks measured.
void add_resources(Page& page, const Report& report);

}  // namespace bracket
