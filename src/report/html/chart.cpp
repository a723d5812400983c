#include <cmath>

#include "report/html/document.hpp"
#include "report/markup.hpp"

namespace bracket {
namespace {

// Small enough that the letters can be read on a phone.
constexpr double k_width = 420;
constexpr double k_height = 240;
constexpr double k_left = 52;
constexpr double k_right = k_width - 18;
constexpr double k_top = 24;
constexpr double k_bottom = k_height - 38;
constexpr std::size_t k_colours = 6;
constexpr double k_letter_width = 7;

class Axis {
 public:
  Axis(double from, double to, bool is_log) : m_from(from), m_to(to), m_is_log(is_log) {}

  void cover(double value) {
    m_low = std::min(m_low, scaled(value));
    m_high = std::max(m_high, scaled(value));
  }

  // With a margin, and wide enough that a hair of noise does not fill the chart.
  void settle(double least_share) {
    const double room =
        std::max({0.06 * (m_high - m_low), (least_share * std::abs(m_high) - (m_high - m_low)) / 2,
                  m_high == m_low ? 0.05 * std::max(std::abs(m_high), 1.0) : 0});
    if (m_low != 0 || m_is_log) m_low -= room;
    m_high += room;
  }

  double place(double value) const {
    return m_from + (m_to - m_from) * (scaled(value) - m_low) / (m_high - m_low);
  }

  std::vector<Mark> round_ticks() const {
    const double rough = (m_high - m_low) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    std::vector<Mark> ticks;
    for (int i = 0; i < 8; ++i) {
      const double value = (std::ceil(m_low / step) + i) * step + 0.0;
      if (value <= m_high)
        ticks.push_back({value, step >= 1000 && value != 0 ? fmt::format("{:g}k", value / 1000)
                                                           : fmt::format("{:g}", value)});
    }
    return ticks;
  }

 private:
  double scaled(double value) const { return m_is_log ? std::log(value) : value; }

  double m_from;
  double m_to;
  bool m_is_log;
  double m_low = HUGE_VAL;
  double m_high = -HUGE_VAL;
};

std::string tip(const std::string& text) {
  return text.empty() ? "" : "<title>" + as_markup_text(text) + "</title>";
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     as_markup_text(text));
}

std::string box(const char* kind, const Band& band, double left, double right, double top, double bottom) {
  return fmt::format(R"(<rect class="{} c{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}">{}</rect>)",
                     kind, band.colour % k_colours, left, top, std::max(right - left, 1.0),
                     std::max(bottom - top, 1.0), tip(band.tip));
}

std::string draw_axes(const Chart& chart, const Axis& x, const Axis& y) {
  std::string svg = label(0, 12, "start", chart.y_label) +
                    label((k_left + k_right) / 2, k_height - 4, "middle", chart.x_label);
  for (const auto& tick : y.round_ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", k_left, y.place(tick.at), k_right);
    svg += label(k_left - 6, y.place(tick.at) + 4, "end", tick.label);
  }
  double taken = 0;
  for (const auto& tick : chart.x_ticks.empty() ? x.round_ticks() : chart.x_ticks) {
    const double half = k_letter_width * static_cast<double>(tick.label.size()) / 2;
    const double at = x.place(tick.at);
    if (at - half < taken || at + half > k_width) continue;
    taken = at + half + k_letter_width;
    svg += fmt::format(R"(<path class="axis" d="M{:.1f} {}v4"/>{})", at, k_bottom,
                       label(at, k_bottom + 17, "middle", tick.label));
  }
  return svg + fmt::format(R"(<path class="axis" d="M{} {}H{}"/>)", k_left, k_bottom, k_right);
}

std::string draw_line(const Line& line, const Axis& x, const Axis& y) {
  std::string path;
  std::string dots;
  for (const auto& dot : line.dots) {
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x.place(dot.x), y.place(dot.y));
    if (!dot.interval.empty())
      dots += fmt::format(R"(<path class="whisker" d="M{:.1f} {:.1f}V{:.1f}"/>)", x.place(dot.x),
                          y.place(dot.interval.front()), y.place(dot.interval.back()));
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}">{}</circle>)", x.place(dot.x),
                        y.place(dot.y), line.dots.size() > 60 ? 1.8 : 3, tip(dot.tip));
  }
  return fmt::format(R"(<g class="c{}{}">{}{}</g>)", line.colour % k_colours, line.is_dashed ? " dashed" : "",
                     line.is_joined ? fmt::format(R"(<path class="line" d="{}"/>)", path) : "", dots);
}

std::string legend(const Chart& chart) {
  std::string html;
  for (const auto& line : chart.lines) {
    if (!line.name.empty() && !line.dots.empty())
      html += fmt::format(R"(<span><i class="c{}{}"></i>{}</span> )", line.colour % k_colours,
                          line.is_dashed ? " dashed" : "", as_markup_text(line.name));
  }
  return html;
}

// A <figure>; empty when there is no dot.
std::string render_chart(const Chart& chart) {
  Axis x(k_left, k_right, chart.is_log_x);
  Axis y(k_bottom, k_top, false);
  if (std::ranges::all_of(chart.lines, [](const Line& it) { return it.dots.empty(); })) return "";
  for (const auto& line : chart.lines) {
    for (const auto& dot : line.dots) {
      x.cover(dot.x);
      y.cover(dot.y);
      for (const double end : dot.interval) y.cover(end);
    }
  }
  for (const auto& [axis, bands] : {std::pair(&x, &chart.columns), {&y, &chart.rows}}) {
    for (const auto& band : *bands) {
      axis->cover(band.from);
      axis->cover(band.to);
    }
  }
  if (chart.is_from_zero) y.cover(0);
  for (const Mark& tick : chart.has_categories ? chart.x_ticks : std::vector<Mark>()) {
    x.cover(tick.at - 0.4);
    x.cover(tick.at + 0.4);
  }
  x.settle(0);
  y.settle(0.05);

  std::string svg;
  for (const auto& it : chart.columns)
    svg += box("column", it, x.place(it.from), x.place(it.to), k_top, k_bottom);
  for (const auto& it : chart.rows) svg += box("row", it, k_left, k_right, y.place(it.to), y.place(it.from));
  svg += draw_axes(chart, x, y);
  for (const auto& rule : chart.rules) {
    const double at = x.place(rule.at);
    svg +=
        fmt::format(R"(<path class="rule" d="M{:.1f} {}V{}">{}</path>)", at, k_top, k_bottom, tip(rule.tip));
    const bool is_left = at < k_width / 2;
    if (chart.rules.size() <= 3)
      svg += label(at + (is_left ? 4 : -4), k_top - 2 + 13 * static_cast<double>(&rule - chart.rules.data()),
                   is_left ? "start" : "end", rule.label);
  }
  for (const auto& line : chart.lines) svg += draw_line(line, x, y);
  return fmt::format(
      "<figure><h3>{0}</h3><svg viewBox=\"0 0 {1} {2}\" role=\"img\" aria-label=\"{0}\">{3}</svg>"
      "<figcaption>{4}<p>{5}</p></figcaption></figure>\n",
      as_markup_text(chart.title), k_width, k_height, svg, legend(chart), as_markup_text(chart.caption));
}

}  // namespace

std::string render_charts(const std::string& heading, const std::vector<Chart>& charts) {
  constexpr std::size_t k_most_shown = 6;
  Strings figures = mapped(charts, render_chart);
  std::erase(figures, "");
  if (figures.empty()) return "";
  const std::string title = fmt::format("<h2>{}</h2>", as_markup_text(heading));
  const std::string grid = fmt::format("\n<div class=\"charts\">\n{}</div>\n", join(figures, ""));
  return figures.size() <= k_most_shown
             ? title + grid
             : fmt::format("<details class=\"fold\"><summary>{} ({} charts)</summary>{}</details>\n", title,
                           figures.size(), grid);
}

}  // namespace bracket
