#include "base/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_deepest = 32;
constexpr std::size_t k_most_values = 100'000;  // with aliases expanded
constexpr std::size_t k_most_bytes = 8 * k_largest_yaml;

[[noreturn]] void refuse(const std::string& file, int line, std::string_view problem) {
  throw InputError("{}:{}: {}", file, line, problem);
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::string& file) : m_file(file) {}

  Yaml take() { return std::move(m_root); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.line = mark.line + 1}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = m_anchored.find(anchor);
    if (found == m_anchored.end())
      refuse(m_file, mark.line + 1, "this alias lies inside its own anchor; move it out");
    Yaml copy = found->second;
    copy.line = mark.line + 1;
    weigh(copy, m_open.size());
    add(std::move(copy), YAML::NullAnchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    add({.kind = Yaml::Kind::scalar, .line = mark.line + 1, .text = value, .is_quoted = tag == "!"}, anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Yaml::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Yaml::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Yaml node;
    YAML::anchor_t anchor;
  };

  void count(const Yaml& node, std::size_t depth) {
    m_bytes += node.key.size() + node.text.size();
    if (depth > k_deepest)
      refuse(m_file, node.line, fmt::format("it is nested more than {} deep; flatten it", k_deepest));
    if (++m_values > k_most_values || m_bytes > k_most_bytes)
      refuse(m_file, node.line,
             fmt::format("with its aliases expanded it is over {} values or {} MiB; use fewer", k_most_values,
                         k_most_bytes >> 20U));
  }

  void weigh(const Yaml& node, std::size_t depth) {
    count(node, depth);
    for (const auto& item : node.items) weigh(item, depth + 1);
  }

  void open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    m_open.push_back({{.kind = kind, .line = mark.line + 1}, anchor});
    count(m_open.back().node, m_open.size());
  }

  void close() {
    Open done = std::move(m_open.back());
    m_open.pop_back();
    if (done.node.is(Yaml::Kind::map)) done.node.items = paired(std::move(done.node.items));
    add(std::move(done.node), done.anchor);
  }

  void add(Yaml node, YAML::anchor_t anchor) {
    count(node, m_open.size());
    if (anchor != YAML::NullAnchor) m_anchored[anchor] = node;
    if (m_open.empty())
      m_root = std::move(node);
    else
      m_open.back().node.items.push_back(std::move(node));
  }

  // Keys and values arrive in turn. A map's own keys win over those that `<<` brings.
  std::vector<Yaml> paired(std::vector<Yaml> flat) const {
    std::vector<Yaml> entries;
    std::vector<Yaml> merged;
    std::set<std::string> keys;
    for (std::size_t i = 0; i + 1 < flat.size(); i += 2) {
      const Yaml& key = flat[i];
      Yaml& value = flat[i + 1];
      if (!key.is(Yaml::Kind::scalar))
        refuse(m_file, key.line, "a key must be plain text; put it, or a value that holds { or [, in quotes");
      if (key.text == "<<" && !key.is_quoted) {
        for (const auto& source : value.is(Yaml::Kind::list) ? value.items : std::vector{value}) {
          if (!source.is(Yaml::Kind::map)) refuse(m_file, key.line, "<< takes a map; give the alias of one");
          merged.insert(merged.end(), source.items.begin(), source.items.end());
        }
        continue;
      }
      if (!keys.insert(key.text).second)
        refuse(m_file, key.line, fmt::format("the key '{}' is given twice; keep one", shorten(key.text, 60)));
      value.key = key.text;
      value.line = key.line;
      entries.push_back(std::move(value));
    }
    for (auto& entry : merged) {
      if (keys.insert(entry.key).second) entries.push_back(std::move(entry));
    }
    return entries;
  }

  const std::string& m_file;
  Yaml m_root;
  std::vector<Open> m_open;
  std::map<YAML::anchor_t, Yaml> m_anchored;
  std::size_t m_values = 0;
  std::size_t m_bytes = 0;
};

std::string_view fix_for(const std::string& line) {
  if (line.find('\t') < line.find_first_not_of(" \t")) return "indent with spaces, not tabs";
  if (contains(line, "${")) return "inside [ ] and { }, put a value that holds ${...} in quotes";
  if (contains(line, "\\")) return "put a value that holds a backslash in single quotes";
  return "look at the indentation and the quotes on this line and the one above";
}

}  // namespace

const Yaml* Yaml::find(std::string_view name) const {
  const auto found = std::ranges::find_if(items, [&](const Yaml& item) { return item.key == name; });
  return is(Kind::map) && found != items.end() ? &*found : nullptr;
}

Yaml parse_yaml(const std::string& text, const std::string& file) {
  // The library lets a quote run to the end of a file that ends with a line end, and swallows all between.
  std::istringstream stream(text + "\n#");
  TreeBuilder builder(file);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    Yaml root = builder.take();
    if (parser.HandleNextDocument(builder)) {
      if (const Yaml second = builder.take(); !second.is(Yaml::Kind::null) || parser)
        refuse(file, second.line,
               "a second document begins here; remove the --- above, or fix the indentation");
    }
    return root;
  } catch (const YAML::Exception& error) {
    const auto lines = split(text, '\n');
    const auto line = std::min(static_cast<std::size_t>(std::max(error.mark.line, 0)), lines.size() - 1);
    refuse(file, static_cast<int>(line) + 1,
           error.msg == YAML::ErrorMsg::EOF_IN_SCALAR
               ? "a quote above is never closed; close it"
               : fmt::format("this is not YAML ({}); {}", error.msg, fix_for(lines[line])));
  }
}

std::string yaml_scalar(std::string_view text) {
  const bool is_plain =
      !text.empty() && text != "-" && lower(text) != "null" && !text.starts_with("---") && text != "--" &&
      text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./=") ==
          std::string::npos;
  return is_plain ? std::string(text) : to_text(Json(text));
}

}  // namespace bracket
