#pragma once

#include "formats/page.hpp"
#include "history/history.hpp"

namespace bracket {

// "model.gguf: decode at pp512+tg128".
std::string cell_title(const HistorySeries& series);

// Without `verbose`, a table has only the last few runs.
Page lay_out(const History& history, bool verbose);

}  // namespace bracket
