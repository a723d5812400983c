#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace bracket {

struct ScenarioNode;

// The name of the tasks' total, which no task may have.
constexpr const char* k_all_tasks = "all tasks";

// A kind of prompt that draws out a long natural reply.
struct Task {
  std::string name;
  std::string prompt;  // with a {slot} for each key of `fill`
  std::map<std::string, Strings> fill;
  bool is_also_long = false;  // it is also asked at the end of a long context
};

// The tasks of a scenario file. Throws InputError.
std::vector<Task> read_tasks(const ScenarioNode& top);

// Every slot moves on from one draw to the next, so that a server is not asked the same thing twice running.
std::string draw_prompt(const Task& task, std::uint64_t seed, std::uint64_t draw);

}  // namespace bracket
