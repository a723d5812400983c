#include "formats/page.hpp"

namespace bracket {
namespace {

using Cases = std::vector<const CaseResult*>;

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
void add_rows(Table& table, const Cases& cases, Change change) {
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
void add_check(Page& page, const Report& report, const Cases& cases, Cases& failures) {
  const CaseResult& first = *cases.front();
  Table table{.columns = {{"case"}, {"result"}, {"detail"}}, .is_detail = true};
  Strings counts;
  for (const Change change : k_order) {
    const auto count =
        std::ranges::count_if(cases, [&](const CaseResult* it) { return it->change == change; });
    if (count > 0) counts.push_back(fmt::format("{} {}", count, change_phrase(change).text));
    if (change != Change::both_pass && change != Change::pass) add_rows(table, cases, change);
    append(failures,
           filtered(cases, [&](const CaseResult* it) { return it->change == change && it->failure; }));
  }
  const bool has_one_story =
      std::ranges::all_of(cases, [](const CaseResult* it) { return it->change == Change::not_testable; });
  table.title = fmt::format("{}: {}{}, {}", first.model, first.check,
                            report.sides.size() > 2 ? " on " + first.side : "",
                            has_one_story ? "not testable: " + first.summary : join(counts, ", "));
  table.keeps_title = true;
  page.tables.push_back(std::move(table));
}

// Cases with one and the same story share a row.
void add_stories(Page& page, const Report& report, const char* title, bool (*belongs)(const CaseResult&)) {
  constexpr std::size_t k_most_rows = 6;
  auto chosen = pointers_to(report.cases, [&](const CaseResult& it) { return it.is_listed && belongs(it); });
  std::ranges::stable_sort(chosen, std::greater(), &CaseResult::harm);
  const auto stories =
      grouped(chosen, [](const CaseResult& it) { return std::tie(it.model, it.side, it.check, it.summary); });
  if (stories.empty()) return;
  Table table{title, {{"check"}, {"case"}}};
  for (std::size_t i = 0; i < std::min(stories.size(), k_most_rows); ++i) {
    const CaseResult* first = stories[i][0];
    const auto names = mapped(stories[i], &CaseResult::name);
    const std::string where =
        report.about(first->model) + (report.sides.size() > 2 ? first->side + ": " : "");
    table.rows.push_back(
        {{where + first->check},
         {names.size() > 2 ? fmt::format("{} and {} more", names[0], names.size() - 1) : join(names, ", "),
          change_phrase(first->change).tone}});
    table.remarks.push_back(shorten(first->summary, 200));
  }
  if (stories.size() > k_most_rows) {
    table.rows.push_back({{"..."}, {fmt::format("and {} more", stories.size() - k_most_rows)}});
    table.remarks.emplace_back();
  }
  page.tables.push_back(std::move(table));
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

void add_news(Page& page, const Report& report) {
  add_stories(page, report, report.compares ? "Newly broken" : "Failed",
              [](const CaseResult& it) { return it.blocks && it.change != Change::inconclusive; });
  add_stories(page, report, "May be broken",
              [](const CaseResult& it) { return it.blocks && it.change == Change::inconclusive; });
  add_stories(page, report, "Broken, and accepted", [](const CaseResult& it) { return it.accepted; });
  add_stories(page, report, "Changed",
              [](const CaseResult& it) { return it.change == Change::changed && it.is_notable; });
  add_stories(page, report, "Fixed", [](const CaseResult& it) { return it.change == Change::fixed; });
}

void add_cases(Page& page, const Report& report) {
  Cases group;
  Cases failures;
  for (const auto& result : report.cases) {
    if (!result.is_listed) continue;
    if (!group.empty() && std::tie(group[0]->model, group[0]->side, group[0]->check) !=
                              std::tie(result.model, result.side, result.check)) {
      add_check(page, report, group, failures);
      group.clear();
    }
    group.push_back(&result);
  }
  if (!group.empty()) add_check(page, report, group, failures);
  // The one that the first line names comes first, since a screen has room for only one.
  std::ranges::stable_sort(failures, std::greater(), [](const CaseResult* it) {
    return std::tuple(it->blocks, it->blocks && it->change != Change::inconclusive,
                      it->blocks ? it->harm : Harm());
  });
  for (const CaseResult* it : failures) page.failures.push_back({failure_note(*it), it->blocks});
}

}  // namespace bracket
