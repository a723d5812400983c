#pragma once

#include <string>

#include "model/page.hpp"

namespace bracket {

// One file that fetches nothing and runs nothing. `pictures` is HTML, and stands between the verdict and the
// tables; `cases` follows them.
std::string render_document(const Page& page, const std::string& pictures, const std::string& cases);

// For a class attribute.
const char* tone_class(Tone tone);

}  // namespace bracket
