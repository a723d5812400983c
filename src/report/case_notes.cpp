#include "report/case_notes.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace bracket {
namespace {

using Cases = std::vector<const CaseResult*>;

// What blocks a switch comes first.
constexpr std::array k_order = {Change::regressed, Change::fail,    Change::inconclusive,
                                Change::fixed,     Change::changed, Change::both_fail,
                                Change::both_pass, Change::pass,    Change::not_testable};

Phrase change_phrase(Change change) {
  switch (change) {
    case Change::regressed:
    case Change::fail:
      return {std::string(name_of(change)), Tone::bad};
    case Change::inconclusive:
      return {"inconclusive", Tone::unsure};
    case Change::fixed:
      return {"fixed", Tone::good};
    default:
      return {replace_all(name_of(change), "_", " ")};
  }
}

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
void add_rows(Table& table, const Cases& cases, Change change) {
  std::vector<std::string> summaries;
  for (const CaseResult* result : cases) {
    if (result->change == change) add_once(summaries, result->summary);
  }
  for (const auto& summary : summaries) {
    std::vector<std::string> names;
    for (const CaseResult* result : cases) {
      if (result->change == change && result->summary == summary) names.push_back(result->name);
    }
    const bool is_many = change == Change::not_testable && names.size() > 3;
    for (const auto& name : is_many ? std::vector{counted(std::ssize(names), "case")} : names)
      table.rows.push_back({{name}, change_phrase(change), {summary}});
  }
}

void add_check(Page& page, const Report& report, const Cases& cases) {
  const CaseResult& first = *cases.front();
  Table table{.columns = {{"case"}, {"result"}, {"detail"}}};
  std::vector<std::string> counts;
  for (const Change change : k_order) {
    const auto count =
        std::count_if(cases.begin(), cases.end(), [&](const CaseResult* it) { return it->change == change; });
    if (count > 0) counts.push_back(fmt::format("{} {}", count, change_phrase(change).text));
    if (change != Change::both_pass && change != Change::pass) add_rows(table, cases, change);
    for (const CaseResult* result : cases) {
      if (result->change == change && result->failure)
        page.failures.push_back({failure_note(*result), result->blocks, result->failure->kind});
    }
  }
  table.title =
      fmt::format("{}: {}{}, ", first.model, first.check, report.sides.size() > 2 ? " on " + first.side : "");
  if (cases.size() == 1 && first.change == Change::not_testable)
    table = {table.title + "not testable: " + first.summary};
  else
    table.title += join(counts, ", ");
  page.tables.push_back(std::move(table));
}

}  // namespace

void add_cases(Page& page, const Report& report) {
  Cases group;
  for (const auto& result : report.cases) {
    if (!is_one_of(result.check, {"parser", "tools"})) continue;  // findings tell of those
    if (!group.empty() && std::tie(group[0]->model, group[0]->side, group[0]->check) !=
                              std::tie(result.model, result.side, result.check)) {
      add_check(page, report, group);
      group.clear();
    }
    group.push_back(&result);
  }
  if (!group.empty()) add_check(page, report, group);
}

}  // namespace bracket
