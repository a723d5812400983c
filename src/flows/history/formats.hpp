#pragma once

#include "flows/history/history.hpp"

namespace bracket {

// "model.gguf: decode at pp512+tg128".
std::string cell_title(const HistorySeries& series);

// Without `verbose`, a table has only the last few runs.
Page lay_out(const History& history, bool verbose);

std::string render_html(const History& history, bool verbose);
std::string render_json(const History& history);
std::string render_csv(const History& history);

}  // namespace bracket
