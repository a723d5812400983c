#include "engine/prepare.hpp"
#include "llama/command_line/drafting.hpp"
#include "llama/command_line/wrapped.hpp"
#include "llama/gguf/header.hpp"
#include "llama/server/help.hpp"
#include "llama/server/invocation.hpp"

namespace bracket {
namespace {

// When its file is out of sight, a launch must tell.
bool may_have_mtp(const std::string& path) {
  try {
    return read_model_header(path).has_mtp;
  } catch (const InputError&) {
    return true;
  }
}

class SideCompleter {
 public:
  explicit SideCompleter(const Environment& outer) : m_outer(outer) {}

  void add_drafter_sides(Plan& plan) {
    if (std::ranges::none_of(plan.sides, [](const Side& it) { return it.command.tries_drafters; })) return;
    if (plan.models.size() > 1)
      throw InputError(
          "each model has drafters of its own, so they are tried on one at a time; pick one with -m or "
          "--only");
    for (const Side& side : std::exchange(plan.sides, {})) {
      if (!side.command.tries_drafters) {
        plan.sides.push_back(side);
        continue;
      }
      if (help(side).empty())
        throw InputError("{} --help fails, so its drafters are not known; `doctor` can explain",
                         side.command.program);
      const bool has_mtp = may_have_mtp(served_model(side, plan.models[0]));
      append(plan.sides, sides_by_drafter(side, help(side), has_mtp, m_outer, plan.skipped));
    }
    if (plan.sides.size() < 2) throw InputError("there is no drafter to try: {}", join(plan.skipped, "; "));
    plan.interleaves_if_noisy = false;
  }

  void complete(Side& side) {
    if (side.command.mtp_depth) spell_mtp_depth(side, side.command.mtp_depth > 0 ? help(side) : "", m_outer);
    if (side.command.wrapping == Wrapping::ssh) resolve_ssh_alias(side);
  }

 private:
  const std::string& help(const Side& side) {
    const std::string build = side.is_local() ? side.command.program : command_line(side.command);
    if (!m_helps.contains(build)) m_helps[build] = help_of(side.command, m_outer);
    return m_helps[build];
  }

  // `ssh -G` prints what a connection would use, and makes none.
  void resolve_ssh_alias(Side& side) {
    Command& command = side.command;
    if (!command.calls_ssh_host) return;
    Strings words = {command.program, "-G"};
    append(words, ssh_destination(command));
    if (!m_ssh_settings.contains(words))
      m_ssh_settings[words] = output_of({words, m_outer, command.folder}, 10).value_or("");
    for (const auto& line : split(m_ssh_settings[words], '\n')) {
      const std::string value(trim(line.substr(std::min(line.find(' '), line.size()))));
      if (line.starts_with("hostname "))
        command.address =
            fmt::format("http://{}:{}", contains(value, ":") ? "[" + value + "]" : value, k_port_placeholder);
      if ((!line.starts_with("proxyjump ") && !line.starts_with("proxycommand ")) || value == "none")
        continue;
      command.args.insert(command.args.begin(), {"-L", "${PORT}:127.0.0.1:${PORT}"});
      command.address = "http://127.0.0.1:${PORT}";
      side.notes.emplace_back("its host lies behind another, so -L was added to reach the server");
      break;
    }
    command.calls_ssh_host = false;
  }

  const Environment& m_outer;
  std::map<std::string, std::string> m_helps;
  std::map<Strings, std::string> m_ssh_settings;
};

}  // namespace

void complete_sides(Plan& plan, const Environment& outer) {
  SideCompleter completer(outer);
  completer.add_drafter_sides(plan);
  for (Side& side : plan.sides) completer.complete(side);
  for (Model& model : plan.models) {
    for (Side& side : model.sides) completer.complete(side);
  }
}

}  // namespace bracket
