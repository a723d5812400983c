#include "llama/command_line/layer.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/lists.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {
namespace {

std::string shown(const Strings& words) {
  return join(mapped(masked(words), shell_quote), " ");
}

bool places_tensors(const Strings& flag) {
  return is_one_of(list_of(flag[0]), {"--override-tensor", "--n-cpu-moe"});
}

// As `-ot exps=CPU`, which is -cmoe by another name.
bool puts_all_experts_on_cpu(const Strings& flag) {
  return list_of(flag[0]) == "--override-tensor" && contains(flag.back(), "exps") &&
         contains(flag.back(), "=CPU") && flag.back().find_first_of("0123456789,") == std::string::npos;
}

std::string key_of(const std::string& assignment) {
  return assignment.substr(0, assignment.find('='));
}

// What is left of a flag below another. A variable above it stands as its flag.
Strings left_below(Strings flag, const Strings& upper, bool is_variable) {
  const std::string list = list_of(upper[0]);
  if (list.empty()) return is_variable && option_of(flag[0]) == option_of(upper[0]) ? Strings() : flag;
  if (list == "--n-cpu-moe" && puts_all_experts_on_cpu(flag)) return {};
  if (list != list_of(flag[0])) return flag;
  if (list != "--override-kv" || flag.size() != 2) return {};
  const Strings keys = mapped(split(upper.back(), ','), key_of);
  flag[1] =
      join(filtered(split(flag[1], ','), [&](const std::string& it) { return !has(keys, key_of(it)); }), ",");
  return flag[1].empty() ? Strings() : flag;
}

// Each launch sets these itself.
bool is_ours_to_set(const std::string& flag) {
  return is_one_of(flag, {"--host", "--port", "--model"});
}

}  // namespace

void Layer::add(const Layer& upper) {
  append(notes, upper.notes);
  std::vector<Strings> own = flag_groups(args);
  const std::vector<Strings> above = flag_groups(upper.args);
  const auto override_with = [&](const Strings& winner, const std::string& assignment) {
    for (Strings& flag : own) {
      Strings left = flag.empty() ? flag : left_below(flag, winner, !assignment.empty());
      if (left != flag)
        add_once(notes,
                 fmt::format("{} replaces {}{}", shown(assignment.empty() ? winner : Strings{assignment}),
                             left.empty() ? "" : "a part of ", shown(flag)));
      flag = std::move(left);
    }
  };
  for (const Strings& winner : above) override_with(winner, "");
  for (const auto& [name, value] : upper.env) {
    if (const std::string flag = flag_of_variable(name); !flag.empty() && !is_ours_to_set(flag))
      override_with({flag, value}, fmt::format("{}={}", name, value));
  }
  std::erase_if(env, [&](const auto& it) {
    if (!holds_against(it.first, upper.args)) return false;
    add_once(notes, fmt::format("a flag replaces {}", shown({it.first + "=" + it.second})));
    return true;
  });

  // These share one list, in which the first match counts.
  const Strings* first_placing = find_or_null(above, places_tensors);
  Strings behind;
  args.clear();
  for (const Strings& flag : own) {
    const bool goes_behind = first_placing != nullptr && !flag.empty() && places_tensors(flag);
    append(goes_behind ? behind : args, flag);
  }
  if (first_placing != nullptr && !behind.empty())
    add_once(notes, fmt::format("{} goes ahead of {}, which still places the tensors that it leaves",
                                shown(*first_placing), shown(behind)));
  join({upper.args, upper.env, upper.prefix, upper.mtp_depth, upper.tries_drafters});
  append(args, behind);
}

void Layer::join(const Layer& other) {
  append(args, other.args);
  for (const auto& [name, value] : other.env) env[name] = value;
  append(prefix, other.prefix);
  if (other.mtp_depth) mtp_depth = other.mtp_depth;
  tries_drafters |= other.tries_drafters;
  append(notes, other.notes);
}

Strings Layer::remove(const Strings& flags) {
  Strings found;
  for (const auto& unwanted : flags) {
    Strings removed;
    for (const Strings& flag : flag_groups(std::exchange(args, {})))
      append(long_spelling(flag[0]) == long_spelling(unwanted) ? removed : args, flag);
    std::erase_if(env, [&](const auto& it) {
      if (option_of(flag_of_variable(it.first)) != option_of(unwanted)) return false;
      removed.push_back(it.first + "=" + it.second);
      return true;
    });
    if (removed.empty()) continue;
    found.push_back(unwanted);
    notes.push_back("removed " + shown(removed));
  }
  return found;
}

bool holds_against(const std::string& variable_name, const Strings& args) {
  const std::string list = list_of(flag_of_variable(variable_name));
  return !list.empty() && std::ranges::any_of(args, [&](const auto& it) { return list_of(it) == list; });
}

}  // namespace bracket
