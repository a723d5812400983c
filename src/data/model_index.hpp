#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace bracket {

// Where each model's items lie in a list that only grows, so that a roster's cost is linear in its length.
// It catches up with the list when it is asked.
class ModelIndex {
 public:
  template <class Items, class ModelOf>
  auto find(const Items& items, std::string_view model, ModelOf model_of) const {
    for (; m_indexed < items.size(); ++m_indexed)
      m_places[std::invoke(model_of, items[m_indexed])].push_back(m_indexed);
    std::vector<const typename Items::value_type*> found;
    if (const auto places = m_places.find(model); places != m_places.end()) {
      found.reserve(places->second.size());
      for (const std::size_t place : places->second) found.push_back(&items[place]);
    }
    return found;
  }

 private:
  mutable std::map<std::string, std::vector<std::size_t>, std::less<>> m_places;
  mutable std::size_t m_indexed = 0;
};

}  // namespace bracket
