#include "llama/requests/task.hpp"

#include "base/random.hpp"
#include "llama/requests/scenario_node.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_most_tasks = 100;

// A long text may be written as a list of lines.
std::string read_text(const ScenarioNode& node) {
  if (!node.json.is_array()) return node.text();
  auto lines = mapped(node.items(), [&](const auto& line) { return line.text(); });
  return join(lines, "\n");
}

void add_slots(Task& task, const ScenarioNode& fill, bool must_be_used) {
  fill.require(!fill || fill.json.is_object(), "an object with a list of choices for each slot");
  for (const auto& entry : fill.json.items()) {
    const ScenarioNode slot = fill[entry.key().c_str()];
    if (!contains(task.prompt, "{" + entry.key() + "}")) {
      if (must_be_used) slot.refuse("the prompt has no {{{}}}; add it, or remove the slot", entry.key());
      continue;
    }
    slot.require(!slot.items().empty(), "a list of choices");
    auto& choices = task.fill[entry.key()] = {};
    for (const auto& choice : slot.items()) choices.push_back(read_text(choice));
  }
}

}  // namespace

std::vector<Task> read_tasks(const ScenarioNode& top) {
  std::vector<Task> tasks;
  const auto nodes = top["tasks"].items();
  top["tasks"].require(nodes.size() <= k_most_tasks, fmt::format("at most {} tasks", k_most_tasks));
  for (const auto& node : nodes) {
    node.object({"name", "prompt", "fill", "long"});
    Task task{node["name"].text(), read_text(node["prompt"]), {}, node["long"].flag().value_or(false)};
    node["name"].require(!task.name.empty() && task.name.size() <= 64 && task.name != k_all_tasks,
                         fmt::format("1 to 64 characters other than '{}'", k_all_tasks));
    node["prompt"].require(!trim(task.prompt).empty(), "some text");
    add_slots(task, top["fill"], false);
    add_slots(task, node["fill"], true);
    tasks.push_back(std::move(task));
  }
  return tasks;
}

std::string draw_prompt(const Task& task, std::uint64_t seed, std::uint64_t draw) {
  std::string text;
  std::string_view rest = task.prompt;
  // In one pass, so that braces in a choice stay text.
  for (auto open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
    const auto close = rest.find('}', open);
    const auto slot = close == std::string_view::npos
                          ? task.fill.end()
                          : task.fill.find(std::string(rest.substr(open + 1, close - open - 1)));
    if (slot == task.fill.end()) {
      text += rest.substr(0, open + 1);
      rest.remove_prefix(open + 1);
      continue;
    }
    const auto& choices = slot->second;
    const std::size_t first = Random(seed, task.name + "/" + slot->first).below(choices.size());
    text.append(rest.substr(0, open)).append(choices[(first + draw) % choices.size()]);
    rest.remove_prefix(close + 1);
  }
  return text.append(rest);
}

}  // namespace bracket
