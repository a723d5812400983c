#include "command/script/arithmetic.hpp"

#include <cmath>

#include "command/environment.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

// In doubles, so that what cannot be worked out is a NaN, and spoils the whole.
class Calculator {
 public:
  Calculator(std::string_view text, const ScriptVariables& variables)
      : m_rest(text), m_variables(variables) {}

  double read_all() {
    const double value = read_comparison();
    return trim(m_rest).empty() ? value : NAN;
  }

 private:
  bool take(std::string_view sign) {
    m_rest = trim(m_rest);
    if (!m_rest.starts_with(sign)) return false;
    m_rest.remove_prefix(sign.size());
    return true;
  }

  double read_comparison() {
    const double left = read_sum();
    for (const std::string_view sign : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (!take(sign)) continue;
      const double gap = left - read_sum();
      const bool holds =
          gap == 0 ? contains(sign, "=") && sign != "!=" : sign == "!=" || sign[0] == (gap < 0 ? '<' : '>');
      return std::isnan(gap) ? gap : static_cast<double>(holds);
    }
    return left;
  }

  double read_sum() {
    for (double sum = read_product();;) {
      if (take("+"))
        sum += read_product();
      else if (take("-"))
        sum -= read_product();
      else
        return sum;
    }
  }

  double read_product() {
    for (double product = read_term();;) {
      if (take("*"))
        product *= read_term();
      else if (take("/"))
        product = std::trunc(product / read_term());
      else if (take("%"))
        product = std::fmod(product, read_term());
      else
        return product;
    }
  }

  double read_term() {
    if (take("(")) {
      const double value = read_comparison();
      return take(")") ? value : NAN;
    }
    const double sign = take("-") ? -1 : 1;
    take("10#");
    const std::string_view word = m_rest.substr(0, m_rest.find_first_not_of(k_name_letters));
    m_rest.remove_prefix(word.size());
    const auto found = m_variables.find(word);
    return sign *
           to_number(found == m_variables.end() ? word : plain_text(join(found->second, " "))).value_or(NAN);
  }

  std::string_view m_rest;
  const ScriptVariables& m_variables;
};

}  // namespace

std::optional<long> evaluate_arithmetic(std::string_view text, const ScriptVariables& variables) {
  constexpr std::size_t k_longest_sum = 1000;
  const double value = text.size() > k_longest_sum ? NAN : Calculator(text, variables).read_all();
  return std::abs(value) < 1e15 ? std::optional(static_cast<long>(value)) : std::nullopt;
}

}  // namespace bracket
