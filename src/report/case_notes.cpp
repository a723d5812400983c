#include "report/page.hpp"

namespace bracket {
namespace {

using Results = std::vector<const CaseResult*>;

// What blocks a switch comes first.
constexpr std::array k_order = {Change::regressed, Change::fail,    Change::inconclusive,
                                Change::fixed,     Change::changed, Change::both_fail,
                                Change::both_pass, Change::pass,    Change::not_testable};

Note failure_note(const CaseResult& result) {
  const CaseFailure& failure = *result.failure;
  Note note{{fmt::format("{} {}", result.check, result.name), change_phrase(result.change).tone},
            fmt::format("on {}, in {}", failure.side, failure.place),
            {"expected: " + failure.expected, "received: " + failure.received}};
  if (!failure.server.empty()) note.verbatim.push_back("server:   " + failure.server);
  if (!failure.curl.empty())
    note.verbatim.insert(note.verbatim.end(), {"repeat:   " + failure.curl, "reply:    " + failure.reply});
  return note;
}

// Cases with one and the same story share a row.
void add_rows(Table& table, const Results& cases, Change change) {
  for (const auto& alike :
       grouped(filtered(cases, [&](const CaseResult* it) { return it->change == change; }),
               &CaseResult::summary)) {
    const std::string& summary = alike[0]->summary;
    const auto names = mapped(alike, &CaseResult::name);
    const bool is_many = change == Change::not_testable && names.size() > 3;
    for (const auto& name : is_many ? std::vector{counted(std::ssize(names), "case")} : names)
      table.rows.push_back({{name},
                            change_phrase(change),
                            {is_many ? fmt::format("{} ({})", summary, join(names, ", ")) : summary}});
  }
}

// The table is a detail, and its title is the brief.
void add_check(Page& page, const Report& report, const Results& cases) {
  const CaseResult& first = *cases.front();
  Table table{.columns = {{"case"}, {"result"}, {"detail"}}, .is_detail = true};
  Strings counts;
  for (const Change change : k_order) {
    int count = 0;
    for (const CaseResult* it : cases) count += it->change == change ? it->count : 0;
    if (count > 0) counts.push_back(fmt::format("{} {}", count, change_phrase(change).text));
    if (change != Change::both_pass && change != Change::pass) add_rows(table, cases, change);
  }
  const bool has_one_story =
      std::ranges::all_of(cases, [](const CaseResult* it) { return it->change == Change::not_testable; });
  table.title = fmt::format("{}: {}{}, {}", first.model, first.check,
                            report.sides.size() > 2 ? " on " + first.side : "",
                            has_one_story ? "not testable: " + first.summary : join(counts, ", "));
  // The card counts what passes, and what was not tested. A roster would have a line here for each check of
  // each model.
  const bool has_news = std::ranges::any_of(cases, [&](const CaseResult* it) {
    return it->change == Change::not_testable ? has_one_story && !it->is_optional
                                              : !has(std::array{Change::both_pass, Change::pass}, it->change);
  });
  table.keeps_title = report.is_roster() ? std::ranges::any_of(cases, &CaseResult::blocks) : has_news;
  page.tables.push_back(std::move(table));
}

// A row of what is broken, changed or fixed.
struct Story {
  std::string where;
  Phrase what;
  std::string remark;
  Harm harm = Harm::wait;
};

std::string place_name(const Report& report, const std::string& model, const std::string& side,
                       const std::string& check) {
  return report.about(model) + (report.sides.size() > 2 ? side + ": " : "") + check;
}

// Cases with one cause, or else with one and the same story, share a row.
std::vector<Story> case_stories(const Report& report, bool (*belongs)(const CaseResult&)) {
  const auto chosen =
      pointers_to(report.cases, [&](const CaseResult& it) { return it.is_listed && belongs(it); });
  const auto groups = grouped(chosen, [](const CaseResult& it) {
    const bool has_cause = it.blocks && !it.cause.empty();
    return std::tuple(it.model, it.side, it.lead_in ? "" : it.check, has_cause ? it.cause : it.summary);
  });
  return mapped(groups, [&](const Results& alike) {
    const CaseResult& first = *alike[0];
    const auto names = mapped(alike, &CaseResult::name);
    return Story{
        place_name(report, first.model, first.side, first.check),
        {names.size() > 2 ? fmt::format("{} and {} more", names[0], names.size() - 1) : join(names, ", "),
         change_phrase(first.change).tone},
        (first.lead_in ? first.cause + ": " : "") + shorten(first.summary, 200),
        first.harm};
  });
}

std::vector<Story> loss_stories(const Report& report) {
  auto losses = pointers_to(report.cells, [&](const Cell& it) {
    return !report.ranks && it.can_regress() && it.verdict == CellVerdict::slower &&
           it.unfair_because.empty();
  });
  std::ranges::stable_sort(losses, {}, [](const Cell* it) { return it->gain->estimate; });
  return mapped(losses, [&](const Cell* it) {
    return Story{place_name(report, it->model, it->side, it->workload.check),
                 {it->name(), Tone::bad},
                 it->loss_text(),
                 harm_of(*it)};
  });
}

void add_stories(std::vector<Table>& tables, const char* title, std::vector<Story> stories) {
  constexpr std::size_t k_most_rows = 6;
  if (stories.empty()) return;
  std::ranges::stable_sort(stories, std::greater(), &Story::harm);
  Table table{title, {{"check"}, {"case"}}};
  for (std::size_t i = 0; i < std::min(stories.size(), k_most_rows); ++i) {
    table.rows.push_back({{stories[i].where}, stories[i].what});
    table.remarks.push_back(stories[i].remark);
  }
  if (stories.size() > k_most_rows) {
    table.rows.push_back({{"..."}, {fmt::format("and {} more", stories.size() - k_most_rows)}});
    table.remarks.emplace_back();
  }
  tables.push_back(std::move(table));
}

}  // namespace

Phrase change_phrase(Change change) {
  switch (change) {
    case Change::regressed:
    case Change::fail:
      return {name_of(change), Tone::bad};
    case Change::inconclusive:
      return {"inconclusive", Tone::unsure};
    case Change::fixed:
      return {"fixed", Tone::good};
    default:
      return {replace_all(name_of(change), "_", " ")};
  }
}

void add_broken(Page& page, const Report& report) {
  auto stories = case_stories(
      report, [](const CaseResult& it) { return it.blocks && it.change != Change::inconclusive; });
  const auto losses = loss_stories(report);
  const char* title = !report.compares  ? "Failed"
                      : losses.empty()  ? "Newly broken"
                      : stories.empty() ? "Slower"
                                        : "Newly broken, or slower";
  append(stories, losses);
  add_stories(page.broken, title, stories);
  add_stories(page.broken, "May be broken", case_stories(report, [](const CaseResult& it) {
                return it.blocks && it.change == Change::inconclusive;
              }));
}

void add_changes(Page& page, const Report& report) {
  add_stories(page.tables, "Broken, and accepted",
              case_stories(report, [](const CaseResult& it) { return it.accepted; }));
  add_stories(page.tables, "Changed", case_stories(report, [](const CaseResult& it) {
                return it.change == Change::changed && it.is_notable;
              }));
  // Beside a regression it would push that off the screen.
  if (report.verdict != Verdict::regression)
    add_stories(page.tables, "Broken on both sides", case_stories(report, [](const CaseResult& it) {
                  return it.change == Change::both_fail && !it.is_optional && !it.is_unconfirmed &&
                         !it.is_counted;
                }));
  // What new fixes belongs beside what it breaks.
  add_stories(page.broken.empty() ? page.tables : page.broken, "Fixed",
              case_stories(report, [](const CaseResult& it) { return it.change == Change::fixed; }));
}

std::vector<const CaseResult*> failures_worst_first(const Report& report) {
  auto failures = pointers_to(report.cases, [](const CaseResult& it) { return it.is_listed && it.failure; });
  std::ranges::stable_sort(failures, std::greater(), [](const CaseResult* it) {
    return std::tuple(it->blocks, it->blocks && it->change != Change::inconclusive,
                      it->blocks ? it->harm : Harm());
  });
  return failures;
}

void add_cases(Page& page, const Report& report) {
  Results group;
  for (const auto& result : report.cases) {
    if (!result.is_listed) continue;
    if (!group.empty() && std::tie(group[0]->model, group[0]->side, group[0]->check) !=
                              std::tie(result.model, result.side, result.check)) {
      add_check(page, report, group);
      group.clear();
    }
    group.push_back(&result);
  }
  if (!group.empty()) add_check(page, report, group);
  for (const CaseResult* it : failures_worst_first(report)) {
    if ((it->blocks || report.verdict == Verdict::error) && !page.worst_failure)
      page.worst_failure = failure_note(*it);
    else
      page.failures.push_back(failure_note(*it));
  }
}

}  // namespace bracket
