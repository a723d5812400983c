#include "plan/extra_body.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace bracket {

ExtraBody make_extra_body(const std::optional<std::string>& typed, bool no_think) {
  auto body = parse_json(typed.value_or("{}"));
  if (!body || !body->is_object()) {
    throw InputError(fmt::format(
        R"(--extra-body '{}' is not a JSON object; write it in single quotes, like '{{"top_k": 20}}')",
        shorten(*typed, 80)));
  }
  for (const char* key : {"messages", "tools", "tool_choice", "stream"}) {
    if (body->contains(key))
      throw InputError(
          fmt::format("--extra-body sets '{}', which would change every case; set it in a scenario", key));
  }
  ExtraBody extra;
  for (const char* key : {"max_tokens", "max_completion_tokens", "n_predict"}) {
    if (body->contains(key))
      extra.max_tokens =
          parse_count(fmt::format("--extra-body's {}", key), to_text(body->at(key)), 1, 1'000'000);
    body->erase(key);
  }
  if (no_think) body->merge_patch({{"chat_template_kwargs", {{"enable_thinking", false}}}});
  if (!body->empty()) extra.json = to_text(*body);
  return extra;
}

}  // namespace bracket
