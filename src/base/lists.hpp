#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <vector>

namespace bracket {

template <class Container, class Value>
bool has(const Container& container, const Value& value) {
  return std::ranges::find(container, value) != container.end();
}

template <class Container, class Value>
void add_once(Container& container, const Value& value) {
  if (!has(container, value)) container.push_back(value);
}

// The first item that passes the test, or null.
template <class Items, class Test>
auto* find_or_null(Items& items, Test test) {
  const auto found = std::find_if(items.begin(), items.end(), test);
  return found == items.end() ? nullptr : &*found;
}

// The first item that passes the test; `fresh` is added when none does.
template <class Item, class Test>
Item& find_or_add(std::vector<Item>& items, Item fresh, Test test) {
  Item* found = find_or_null(items, test);
  return found == nullptr ? items.emplace_back(std::move(fresh)) : *found;
}

template <class Items, class Test>
auto filtered(const Items& items, Test test) {
  std::vector<typename Items::value_type> kept;
  std::copy_if(items.begin(), items.end(), std::back_inserter(kept), test);
  return kept;
}

// Pointers to the items that pass the test.
template <class Items, class Test>
auto pointers_to(Items& items, Test test) {
  std::vector<const typename Items::value_type*> found;
  for (const auto& item : items) {
    if (test(item)) found.push_back(&item);
  }
  return found;
}

// What a function, or a pointer to a member, makes of each item.
template <class Items, class Function>
auto mapped(const Items& items, Function function) {
  std::vector<std::decay_t<std::invoke_result_t<Function, decltype(*items.begin())>>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

// Pointers to the items, in groups of one key. The groups are in the order of their first items.
template <class Item, class Key>
auto grouped(const std::vector<const Item*>& items, Key key) {
  std::vector<std::vector<const Item*>> groups;
  for (const Item* item : items) {
    const auto is_its = [&](const auto& group) {
      return std::invoke(key, *group[0]) == std::invoke(key, *item);
    };
    find_or_add(groups, {}, is_its).push_back(item);
  }
  return groups;
}

template <class Item, class Key>
auto grouped(const std::vector<Item>& items, Key key) {
  return grouped(mapped(items, [](const Item& it) { return &it; }), key);
}

// Moves the items that pass the test to the front. clang 14 cannot compile the version in std::ranges, nor
// any view.
template <class Items, class Test>
void put_first(Items& items, Test test) {
  std::stable_partition(items.begin(), items.end(), [&](const auto& it) { return std::invoke(test, it); });
}

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

}  // namespace bracket
