#include "plan/extra_body.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace bracket {

std::string make_extra_body(const std::optional<std::string>& typed, bool no_think) {
  auto body = parse_json(typed.value_or("{}"));
  if (!body || !body->is_object()) {
    throw InputError(fmt::format(
        R"(--extra-body '{}' is not a JSON object; write it in single quotes, like '{{"top_k": 20}}')",
        shorten(*typed, 80)));
  }
  for (const char* key :
       {"messages", "tools", "stream", "cache_prompt", "max_tokens", "max_completion_tokens", "n_predict"}) {
    if (body->contains(key))
      throw InputError(fmt::format(
          "--extra-body sets '{}', which the checks must set themselves; use -n, or a scenario", key));
  }
  if (no_think) body->merge_patch({{"chat_template_kwargs", {{"enable_thinking", false}}}});
  return body->empty() ? "" : to_text(*body);
}

}  // namespace bracket
