#pragma once
#include "harness/wire/shape.hpp"

namespace bracket {

struct ShapeChange {
  std::string what;
  std::string part;  // the field or the event; empty for what is about this one request, such as its status
  bool is_loss = false;  // a client that relies on the old shape would break
};

// Whether the documentation of one of the APIs promises this field, event or rule, so that clients count on
// it.
bool is_promised(const std::string& part);
// Whether it only describes the server, as `system_fingerprint` does.
bool is_incidental(const std::string& part);

// Between two replies that both work, or two refusals.
std::vector<ShapeChange> compare_shapes(const ReplyShape& before, const ReplyShape& after);

}  // namespace bracket
