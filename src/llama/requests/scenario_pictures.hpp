#pragma once

#include "llama/requests/scenario_node.hpp"

namespace bracket {

// A request's body, in which each picture that is named by a path is put in as data. A path counts from the
// scenario's folder. Throws InputError for a picture that cannot be read.
Json with_pictures(const ScenarioNode& body);

}  // namespace bracket
