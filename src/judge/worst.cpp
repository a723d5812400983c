#include "judge/worst.hpp"

#include <cmath>

#include "harness/case_patterns.hpp"
#include "llama/builds/images.hpp"

namespace bracket {
namespace {

std::uintmax_t request_size(const CaseResult& result) {
  std::error_code unknown;  // then it is the largest
  return fs::file_size(result.failure.value_or(CaseFailure()).request, unknown);
}

const CaseResult* worst_case(const std::vector<const CaseResult*>& cases) {
  if (cases.empty()) return nullptr;
  const CaseResult* worst = std::ranges::max(cases, {}, [](const CaseResult* it) {
    const CaseFailure failure = it->failure.value_or(CaseFailure());
    return std::tuple(it->check == k_launch_cases ? Harm::server : it->harm,
                      !scripted_model_of(failure).empty(), !failure.curl.empty());
  });
  const auto story_of = [](const CaseResult* it) {
    return std::tuple(it->model, it->side, it->check, it->harm,
                      it->cause.empty() ? split(it->summary, ':')[0] : it->cause);
  };
  // A maintainer acts soonest on one short request that needs no download.
  return std::ranges::min(
      filtered(cases, [&](const CaseResult* it) { return story_of(it) == story_of(worst); }), {},
      [](const CaseResult* it) {
        const CaseFailure failure = it->failure.value_or(CaseFailure());
        return std::tuple(failure.curl.empty(), scripted_model_of(failure).empty(),
                          failure.evidence.value_or(Reproduction()).other_requests.size(), request_size(*it));
      });
}

// A short prompt that loses nearly as much as a long one shows the same sooner.
const Cell* worst_cell(const std::vector<const Cell*>& cells) {
  if (cells.empty()) return nullptr;
  const double most = std::ranges::min(mapped(cells, [](const Cell* it) { return it->gain->estimate; }));
  return std::ranges::min(
      filtered(cells, [&](const Cell* it) { return it->gain->estimate <= 0.8 * most; }), {},
      [](const Cell* it) { return std::pair(it->workload.context_needed, it->gain->estimate); });
}

Regression worst_of(const Report& report, const Strings& patterns, bool is_proven) {
  const auto is_named = [&](const std::string& check, const std::string& name) {
    return patterns.empty() || names_case(patterns, check, name);
  };
  const CaseResult* failing = worst_case(pointers_to(report.cases, [&](const CaseResult& it) {
    const bool has_failed = it.change == Change::regressed || it.change == Change::fail;
    return is_named(it.check, it.name) &&
           (is_proven ? has_failed && (it.blocks || it.check == k_launch_cases) : it.blocks);
  }));
  const Cell* slower = worst_cell(pointers_to(report.cells, [&](const Cell& it) {
    return it.gain && it.can_regress() && it.unfair_because.empty() &&
           is_named(it.workload.check, it.workload.name) &&
           (is_proven ? it.verdict == CellVerdict::slower
                      : it.gain->estimate < std::log1p(-report.margin_pct / 100));
  }));
  if (failing == nullptr || slower == nullptr) return {failing, slower};
  return harm_of(*slower) > failing->harm && failing->check != k_launch_cases ? Regression{nullptr, slower}
                                                                              : Regression{failing};
}

}  // namespace

Regression worst_regression(const Report& report, const Strings& patterns) {
  return worst_of(report, patterns, true);
}

Regression worst_suspicion(const Report& report, const Strings& patterns) {
  const Regression proven = worst_regression(report, patterns);
  return proven ? proven : worst_of(report, patterns, false);
}

std::vector<Regression> all_regressions(const Report& report, const Strings& patterns) {
  const auto is_named = [&](const std::string& check, const std::string& name) {
    return patterns.empty() || names_case(patterns, check, name);
  };
  std::vector<Regression> all;
  for (const CaseResult& it : report.cases) {
    if (it.blocks && (it.change == Change::regressed || it.change == Change::fail) &&
        is_named(it.check, it.name))
      all.push_back({&it});
  }
  for (const Cell& it : report.cells) {
    if (it.gain && it.can_regress() && it.verdict == CellVerdict::slower &&
        is_named(it.workload.check, it.workload.name))
      all.push_back({nullptr, &it});
  }
  std::ranges::stable_sort(all, std::greater(), [](const Regression& it) {
    return it.failing != nullptr ? it.failing->harm : harm_of(*it.slower);
  });
  return all;
}

int build_number(const Plan& plan, const Report& report, const std::string& side) {
  const std::size_t place = report.place_of(side);
  const Side& own = plan.sides.at(place);
  const int given = own.release ? own.release->number : image_in(own.command).value_or(Image()).number;
  return given > 0 ? given : number_of(report.sides[place].build.value_or(Build()));
}

std::string scripted_model_of(const CaseFailure& failure) {
  const auto start = std::min(failure.server.find("cases/scripted-"), failure.server.find("cases/stand-in-"));
  const auto end = failure.server.find(".gguf", start);
  return end == std::string::npos ? "" : failure.server.substr(start, end - start) + ".gguf";
}

std::string bisect_command_for(const Plan& plan, const Report& report) {
  const Regression worst = worst_regression(report);
  if (report.verdict != Verdict::regression || !plan.compares() || !worst) return "";
  const Model& model = plan.model(worst.model());
  const Side& good = plan.sides_for(model).front();
  const Side& bad = plan.side(worst.side(), model);
  const int first = build_number(plan, report, good.label);
  const int last = build_number(plan, report, bad.label);
  const bool has_range = first > 0 && first < last;
  std::string command = "llama-bracket bisect " + shell_quote(report.folder);
  if (!bad.is_local()) return has_range && image_in(bad.command) ? command : "";
  if (good.command.program == bad.command.program ||
      (first > 0 && last > 0 && first > last && good.repo.empty()))
    return "";
  if (has_range && (good.release || bad.release)) return command;
  if (good.is_local() && (!good.repo.empty() || !bad.repo.empty())) return command;
  if (has_range) return fmt::format("{} --good release:b{} --bad release:b{}", command, first, last);
  return good.is_local() ? command + " --repo ~/llama.cpp" : "";
}

}  // namespace bracket
