#pragma once

#include <optional>
#include <string>
#include <vector>

// Charts as inline SVG, with no script. All text is raw, and is escaped here.

namespace bracket {

struct Dot {
  double x = 0;
  double y = 0;
  std::string tip;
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
};

// A <figure>; empty when there is no dot.
std::string render_chart(const Chart& chart);

// The charts in a grid under a heading; empty when there is nothing to draw.
std::string render_charts(const std::string& heading, const std::vector<Chart>& charts);

}  // namespace bracket
