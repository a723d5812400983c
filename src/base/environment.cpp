#include "base/environment.hpp"

#include "base/lists.hpp"
#include "base/os/self.hpp"

namespace bracket {

bool is_assignment(std::string_view word) {
  const auto end = word.find_first_not_of(k_name_letters);
  return end != std::string_view::npos && end > 0 && word[end] == '=' && (word[0] < '0' || word[0] > '9');
}

void assign(Environment& env, std::string_view assignment) {
  const auto equals = assignment.find('=');
  env[std::string(assignment.substr(0, equals))] = assignment.substr(equals + 1);
}

Environment environment_of(const Strings& assignments) {
  Environment env;
  for (const auto& it : assignments) {
    if (contains(it, "=")) assign(env, it);
  }
  return env;
}

Environment current_environment() {
  return environment_of(own_assignments());
}

std::string variable(const Environment& env, const std::string& name) {
  const auto found = env.find(name);
  return found == env.end() ? "" : found->second;
}

Strings assignments(const Environment& env) {
  return mapped(env, [](const auto& it) { return it.first + "=" + it.second; });
}

}  // namespace bracket
