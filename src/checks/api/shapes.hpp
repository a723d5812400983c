#pragma once

#include <string>
#include <vector>

#include "model/case_records.hpp"

namespace bracket {

struct ShapeChange {
  std::string what;
  std::string part;  // the field or the event; empty for what is about this one request, such as its status
  bool is_loss = false;  // a client that relies on the old shape would break
};

// Between two replies that both work, or two refusals.
std::vector<ShapeChange> compare_shapes(const ReplyShape& before, const ReplyShape& after);

}  // namespace bracket
