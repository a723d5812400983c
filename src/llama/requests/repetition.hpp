#pragma once

#include <string_view>
#include <vector>

// Text that a drafter has seen before is too easy to draft.
namespace bracket {

// Whether much of the reply repeats its own earlier part.
bool is_looping(std::string_view reply);

// Whether most of the reply was in `earlier` replies. What it copies from its own prompt does not count.
bool repeats_earlier(std::string_view reply, std::string_view prompt,
                     const std::vector<std::string_view>& earlier);

}  // namespace bracket
