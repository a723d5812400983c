#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bracket {

// What a chart shows. Its text is raw.

struct Dot {
  double x = 0;
  double y = 0;
  std::string tip;
  std::vector<double> interval;  // low and high, if it has one
};

struct Line {
  std::string name;
  std::size_t colour = 0;  // a side's place among the sides
  std::vector<Dot> dots;
  bool is_joined = true;
  bool is_dashed = false;
};

struct Band {
  double from = 0;
  double to = 0;
  std::size_t colour = 0;
  std::string tip;
};

struct Mark {
  double at = 0;
  std::string label;
  std::string tip;
};

struct Chart {
  std::string title;
  std::string caption;
  std::string x_label;
  std::string y_label;
  std::vector<Line> lines;
  std::vector<Band> columns;  // behind a stretch of x
  std::vector<Band> rows;     // and of y
  std::vector<Mark> rules;    // upright lines
  std::vector<Mark> x_ticks;  // none for round numbers
  bool is_log_x = false;
  bool is_from_zero = false;
  bool has_categories = false;  // each tick is one, a whole number apart
};

// The one of this title, or of this name, which is added from `fresh` the first time.
Chart& chart_like(std::vector<Chart>& charts, const Chart& fresh);
Line& line_like(Chart& chart, const Line& fresh);

// A dot at a tick of its own. The baseline's comes once for each candidate, and only the first counts.
void add_dot(Chart& chart, const Line& fresh, const Mark& tick, std::optional<double> value);

// One tick shows no trend.
void drop_single_ticks(std::vector<Chart>& charts);

}  // namespace bracket
