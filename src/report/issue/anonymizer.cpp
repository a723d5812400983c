#include "report/issue/anonymizer.hpp"

#include <regex>

#include "base/masking.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

// A user or a machine may have such a name. Requests and commands need the word, and it gives nobody away.
bool is_everyday_word(const std::string& name) {
  return name.size() < 2 ||
         is_one_of(name, {"user", "root", "system", "assistant", "tool", "llama", "server", "model",
                          "localhost", "linux", "cuda", "gpu", "cpu", "127.0.0.1", "::1", "0.0.0.0"});
}

std::string replace_word(const std::string& text, const std::string& word, const char* stand_in) {
  static const std::regex k_special(R"([\^$.|?*+()\[\]{}\\])");
  const std::regex whole(
      "(^|[^A-Za-z0-9]|\\\\n)" + std::regex_replace(word, k_special, "\\$&") + "(?![A-Za-z0-9])",
      std::regex::icase);
  return std::regex_replace(text, whole, std::string("$1") + stand_in);
}

void sort_longest_first(Strings& texts) {
  std::ranges::stable_sort(texts, std::greater(), [](const std::string& it) { return it.size(); });
}

}  // namespace

Anonymizer::Anonymizer(const Run& run) {
  const Environment env = current_environment();
  m_homes = {variable(env, "HOME")};
  m_users = {variable(env, "USER"), variable(env, "LOGNAME"), variable(env, "SUDO_USER")};
  for (const unsigned id : {own_user_id(), file_status(run.folder).value_or(FileStatus()).owner}) {
    const auto user = user_with_id(id);
    if (!user) continue;
    m_homes.push_back(user->home);
    m_users.push_back(user->name);
  }
  std::erase_if(m_homes, [](const std::string& it) { return it.size() < 2; });
  learn_host(run.manifest.host.name);
  learn_path(run.folder + "/cases/");
  learn_path(run.manifest.start_state.directory + "/");
  for (const Model& model : run.plan().models) {
    learn_path(model.path);
    learn_path(model.checks.chat_template_file);
    for (const Side& side : run.plan().sides_for(model)) learn(side);
  }
  for (const ServerInfo& it : run.manifest.servers) learn_path(it.model_path);
  std::erase_if(m_users, is_everyday_word);
  for (Strings* list : {&m_homes, &m_users, &m_hosts, &m_folders}) sort_longest_first(*list);
}

// The run may be another user's, or from another machine.
void Anonymizer::learn_path(const std::string& path) {
  if (!path.starts_with('/')) return;
  if (const std::string folder = path.substr(0, path.rfind('/') + 1); folder.size() > 1)
    add_once(m_folders, folder);
  const Strings parts = split(path, '/');
  for (std::size_t i = 1; i + 2 < parts.size(); ++i) {
    if (is_one_of(parts[i], {"home", "Users"})) add_once(m_users, parts[i + 1]);
  }
}

void Anonymizer::learn_host(const std::string& host) {
  const bool is_name = host.find_first_not_of("0123456789.") != std::string::npos;
  for (const auto& name : {host, is_name ? split(host, '.')[0] : host}) {
    if (!is_everyday_word(name)) add_once(m_hosts, name);
  }
}

void Anonymizer::learn(const Side& side) {
  const Command& command = side.command;
  if (side.url) learn_host(side.url->host);
  for (const auto& path : {command.program, command.folder + "/", side.own_model}) learn_path(path);
  for (const auto& [name, value] : command.env) learn_path(value);
  for (const auto& word : command.args)
    learn_path(word.substr(word.starts_with('-') ? word.find('=') + 1 : 0));
  Strings places = split(flag_value(command.args, {"--rpc"}).value_or(""), ',');
  places.push_back(flag_value(command.args, {"--host"}).value_or(""));
  if (const auto scheme = command.address.find("://"); scheme != std::string::npos)
    places.push_back(command.address.substr(scheme + 3));
  if (command.wrapping == Wrapping::ssh) {
    append(places,
           filtered(ssh_destination(command), [](const std::string& it) { return contains(it, "@"); }));
    places.push_back(ssh_destination(command).back());
    m_users.push_back(flag_value(ssh_destination(command), {"-l"}).value_or(""));
    append(places, split(flag_value(ssh_destination(command), {"-J"}).value_or(""), ','));
  }
  for (const auto& place : places) {
    const auto at = place.find('@');
    if (at != std::string::npos) m_users.push_back(place.substr(0, at));
    const std::string rest = place.substr(at + 1);
    learn_host(rest.substr(0, rest.find_first_of(":/")));
  }
}

std::string Anonymizer::text(std::string_view raw) const {
  std::string out = masked(raw);
  for (const auto& home : m_homes) out = replace_word(out, home, "~");
  for (const auto& host : m_hosts) out = replace_word(out, host, "HOST");
  static const std::regex k_domain(R"(\bHOST(\.[A-Za-z][\w-]*)+)");
  out = std::regex_replace(out, k_domain, "HOST");
  for (const auto& user : m_users) out = replace_word(out, user, "USER");
  return out;
}

std::string Anonymizer::machine_text(std::string_view raw) const {
  // A route such as /v1/chat/completions is no path. A folder's name may hold spaces, up to the next flag or
  // path.
  static const std::regex k_folders(
      R"((^|[\s'"=:(\[,@])(~|(?!/(v1|slots|models|api)/[^.]*(\s|$))/[\w.+@-]+)(/[^\s/'":]+( [^\s/'":~.-][^\s/'":]*){0,3})*/)");
  static const std::regex k_windows_folders(R"([A-Za-z]:\\(\S+\\)*)");
  static const std::regex k_url(
      R"(\b\w+://(?!127\.0\.0\.1[:/]|localhost[:/]|huggingface\.co/[^?\s]*(\s|$))[^\s'"]+)");
  static const std::regex k_address(
      R"(\b(?!127\.0\.0\.1\b|0\.0\.0\.0\b)\d{1,3}(\.\d{1,3}){3}\b|\[(?!::1?\])[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]*\]|\b[\w.-]+\.(lan|local|internal|corp|home|ts\.net)(\.[a-z]+)*\b)");
  static const std::regex k_login(R"(\b(root|user)@)");
  static const std::regex k_bearer(R"(Bearer \S+|\*{4,})");
  std::string out = masked(raw);
  out = std::regex_replace(std::regex_replace(out, k_url, "URL"), k_bearer, std::string(k_mask));
  for (const auto& folder : m_folders) {
    // Below a known folder there may be more.
    for (const auto& spelling : {folder, replace_all(folder, "'", R"('\'')")})
      out = replace_all(out, spelling, "~/");
  }
  for (const auto& home : m_homes) out = replace_all(out, fmt::format("{}/", home), "~/");
  out = std::regex_replace(std::regex_replace(out, k_folders, "$1./"), k_windows_folders, "");
  out = std::regex_replace(std::regex_replace(out, k_address, "HOST"), k_login, "USER@");
  return text(out);
}

}  // namespace bracket
