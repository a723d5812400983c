
#include "harness/option.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace bracket {

std::optional<int> OptionValue::count(int least, int most) const {
  return *this ? std::optional(parse_count(source, text(), least, most)) : std::nullopt;
}

std::optional<int> OptionValue::tokens(int least) const {
  return *this ? std::optional(parse_tokens(source, text(), least)) : std::nullopt;
}

std::optional<std::vector<int>> OptionValue::token_list(int least) const {
  return *this ? std::optional(parse_token_list(source, join(values, ","), least)) : std::nullopt;
}

std::optional<double> OptionValue::seconds() const {
  return *this ? std::optional(parse_seconds(source, text())) : std::nullopt;
}

std::optional<double> OptionValue::mib() const {
  return *this ? std::optional(parse_mib(source, text())) : std::nullopt;
}

Strings OptionValue::items() const {
  Strings all =
      mapped(split(join(values, ","), ','), [](const std::string& it) { return std::string(trim(it)); });
  std::erase(all, "");
  return all;
}

std::string OptionValue::path() const {
  return *this ? absolute_path(text()) : "";
}

void refuse_together(const OptionValue& one, const OptionValue& other, const std::string& why) {
  if (one && other)
    throw InputError("{} and {} were both given{}; keep one", one.source, other.source,
                     why.empty() ? "" : ", but " + why);
}

const OptionValue& Settings::operator[](const Option& option) const {
  static const OptionValue k_not_given;
  const auto found = m_values.find(option.key);
  return found == m_values.end() ? k_not_given : found->second.second;
}

OptionValue& Settings::operator[](const Option& option) {
  return m_values.try_emplace(std::string(option.key), option, OptionValue()).first->second.second;
}

Settings Settings::overridden_by(const Settings& higher) const {
  Settings all = higher;
  Strings replaced;
  for (const auto& [key, entry] : higher.m_values) {
    if (entry.second) append(replaced, split(entry.first.replaces, ','));
  }
  for (const auto& [key, entry] : m_values) {
    if (!higher[entry.first] && !has(replaced, key)) all.m_values[key] = entry;
  }
  return all;
}

std::optional<double> OptionValue::percent() const {
  const std::string_view typed = text();
  return to_number(trim(typed.ends_with('%') ? typed.substr(0, typed.size() - 1) : typed));
}

}  // namespace bracket
