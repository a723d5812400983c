#include "report/issue/users_texts.hpp"

#include <regex>

#include "harness/prompt_settings.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

bool is_shipped_name(const std::string& name) {
  return std::ranges::any_of(shipped_scenarios(),
                             [&](const auto& it) { return contains(it.second, '"' + name + '"'); });
}

}  // namespace

UsersTexts::UsersTexts(const CheckList& checks, const CheckPlan& plan, const std::string& check)
    : m_has_scenarios(std::ranges::any_of(plan.scenarios,
                                          [](const auto& it) { return !shipped_scenarios().contains(it); })) {
  const bool has_corpus = !plan.settings.get<PromptSettings>().corpus.empty();
  const auto with_files = filtered(checks.in_run_order(&plan), [&](const Check* it) {
    return it->files != nullptr && !join(it->files(plan), "").empty();
  });
  const Check* own = find_or_null(checks.all(), [&](const Check& it) { return it.name == check; });
  m_any = has_corpus || m_has_scenarios || !with_files.empty();
  m_check_reads_files = has(with_files, own);
  m_check_sends_scenarios = own != nullptr && (own->sends_requests || own->reads_tool_cases);
  // Health and crashes can come from any check's request.
  m_may_be_in_request = m_check_sends_scenarios ? m_has_scenarios
                        : own == nullptr        ? m_any
                                                : has_corpus || m_check_reads_files;
}

bool UsersTexts::may_have_named(const std::string& name, bool is_workload) const {
  static const std::regex k_lengths(R"([a-z]{1,2}\d+k?([+@ /]+[a-z]{1,2}\d+k?)*)");
  const bool may_be_users =
      m_check_reads_files || (m_has_scenarios && (m_check_sends_scenarios || is_workload));
  return may_be_users && !is_shipped_name(name) && !std::regex_match(name, k_lengths);
}

}  // namespace bracket
