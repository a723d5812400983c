#pragma once

#include <any>
#include <map>
#include <typeindex>

namespace bracket {

// Holds one value of each type, so that shared code can carry what only a check understands.
class ByType {
 public:
  // A default value while none has been put in.
  template <class Value>
  const Value& get() const {
    static const Value k_default{};
    const auto found = m_values.find(typeid(Value));
    return found == m_values.end() ? k_default : std::any_cast<const Value&>(found->second);
  }

  template <class Value>
  Value& edit() {
    std::any& value = m_values[typeid(Value)];
    return value.has_value() ? std::any_cast<Value&>(value) : value.emplace<Value>();
  }

 private:
  std::map<std::type_index, std::any> m_values;
};

}  // namespace bracket
