#include "command/script/programs.hpp"

#include <fnmatch.h>

#include <sys/utsname.h>

#include <span>

#include "command/shell.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"
#include "util/units.hpp"

namespace bracket {
namespace {

using WordSpan = std::span<const std::string>;

bool is_unknown(const std::string& word) {
  return why_unknown(word).has_value();
}

// `[`, `[[` and `test`.
struct TestReader {
  const Surroundings& here;
  bool takes_patterns = false;
  bool has_looked = false;

  Truth of_file(const std::string& sign, const std::string& name) {
    if (name.empty()) return Truth::no;
    has_looked = true;
    const fs::path path = fs::path(here.folder) / name;
    if (!here.is_in_sight || !is_one_of(sign, {"-f", "-d", "-x", "-e", "-r", "-s"})) return Truth::unknown;
    return truth_of(sign == "-f" ? is_file(path)
                                 : is_folder(path) ||
                                       (sign == "-x" ? is_program(path) : sign != "-d" && is_file(path)));
  }

  Truth compare(const std::string& left, const std::string& sign, const std::string& right) const {
    if (is_one_of(sign, {"=", "==", "!="}))
      return truth_of((takes_patterns ? fnmatch(right.c_str(), left.c_str(), 0) == 0 : left == right) !=
                      (sign == "!="));
    const auto a = to_number(left);
    const auto b = to_number(right);
    if (!a || !b || !is_one_of(sign, {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})) return Truth::unknown;
    return truth_of(*a == *b ? is_one_of(sign, {"-eq", "-le", "-ge"})
                             : sign == "-ne" || sign[1] == (*a < *b ? 'l' : 'g'));
  }

  Truth of(WordSpan words) {
    if (words.size() > 3 && has(words, "(")) return Truth::unknown;
    for (const Truth decisive : {Truth::yes, Truth::no}) {
      const auto link = std::ranges::find_if(words, [&](const std::string& it) {
        return decisive == Truth::yes ? it == "||" || it == "-o" : it == "&&" || it == "-a";
      });
      if (link == words.end() || words.size() < 4) continue;
      const Truth left = of({words.begin(), link});
      const Truth right = left == decisive ? left : of({link + 1, words.end()});
      return right == decisive || right == left ? right : Truth::unknown;
    }
    if (words.size() > 1 && words[0] == "!") return opposite(of(words.subspan(1)));
    if (std::ranges::any_of(words, is_unknown) || words.size() > 3) return Truth::unknown;
    if (words.size() == 3) return compare(words[0], words[1], words[2]);
    if (words.size() < 2 || words[0] == "-n") return truth_of(!words.empty() && !words.back().empty());
    return words[0] == "-z" ? truth_of(words[1].empty()) : of_file(words[0], words[1]);
  }
};

std::optional<std::string> printed(const Strings& words, const Strings& operands) {
  if (words[0] == "echo") {
    const auto text = std::find_if(words.begin() + 1, words.end(), [](const auto& it) {
      return !is_one_of(it, {"-e", "-n"});
    });
    return join({text, words.end()}, " ") + "\n";
  }
  if (words[0] == "printf" && words.size() == 3 && is_one_of(words[1], {"%s", "%s\\n"}))
    return words[2] + "\n";
  if (std::ranges::any_of(words, is_unknown)) return std::nullopt;
  if (words[0] == "nproc" && words.size() == 1) return std::to_string(usable_cores());
  utsname system{};
  if (words[0] == "uname" && words.size() < 3 && uname(&system) == 0 &&
      is_one_of(words.back(), {"uname", "-s", "-m"}))
    return words.back() == "-m" ? system.machine : system.sysname;
  if (operands.empty()) return std::nullopt;
  const fs::path path =
      operands[0].ends_with('/') ? fs::path(operands[0]).parent_path() : fs::path(operands[0]);
  if (words[0] == "dirname") return path.has_parent_path() ? path.parent_path().string() : ".";
  if (words[0] != "basename") return std::nullopt;
  const std::string name = base_name(path);
  return operands.size() > 1 && name.ends_with(operands[1]) ? name.substr(0, name.size() - operands[1].size())
                                                            : name;
}

std::optional<std::string> found_on_disk(const Strings& words, const std::string& name,
                                         const Surroundings& here) {
  const fs::path path = fs::path(here.folder) / name;
  std::error_code ignored;
  if (is_one_of(words[0], {"realpath", "readlink"})) return fs::weakly_canonical(path, ignored).string();
  if (words[0] == "cat") return is_file(path) ? read_file(path, 1U << 12U) : std::nullopt;
  if (contains(name, "/")) return is_program(path) ? std::optional(name) : std::nullopt;
  return find_on_path(name, here.search_path);
}

ProgramResult listed(const Strings& names, const Surroundings& here) {
  Strings paths = filtered(names, [&](const std::string& it) { return is_file(fs::path(here.folder) / it); });
  std::ranges::sort(paths);

  return {truth_of(!paths.empty()), join(paths, "\n"), true};
}

}  // namespace

std::optional<ProgramResult> result_of(const Strings& words, const Surroundings& here) {
  const std::string& name = words[0];
  if (is_one_of(name, {"true", ":", "false"})) return ProgramResult{truth_of(name != "false")};
  if (name == "pwd") return ProgramResult{.output = here.folder};
  if (is_one_of(name, {"[", "[[", "test"})) {
    TestReader test{here, name == "[["};
    const Truth truth = test.of(
        WordSpan(words).subspan(1).first(words.size() - (name == "test" || words.size() == 1 ? 1 : 2)));
    return ProgramResult{truth, "", test.has_looked};
  }
  const Strings operands = filtered(Strings(words.begin() + 1, words.end()),
                                    [](const std::string& it) { return !it.starts_with('-'); });
  if (auto output = printed(words, operands)) return ProgramResult{.output = *output};
  const auto is_no_folder = [&](const std::string& it) {
    return !is_unknown(it) && !is_folder(fs::path(here.folder) / it);
  };
  if (name == "ls" && here.is_in_sight && operands.size() + 1 == words.size() && !operands.empty() &&
      std::ranges::all_of(operands, is_no_folder))
    return listed(operands, here);
  const bool looks =
      is_one_of(name, {"realpath", "readlink", "cat", "which"}) || (name == "command" && has(words, "-v"));
  if (!looks || operands.size() != 1 || is_unknown(operands[0]) || !here.is_in_sight) return std::nullopt;
  const auto found = found_on_disk(words, operands[0], here);
  if (!found && name == "cat") return std::nullopt;
  return ProgramResult{truth_of(found.has_value()), found.value_or(""), true};
}

}  // namespace bracket
