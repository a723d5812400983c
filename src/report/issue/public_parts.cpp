#include "report/issue/public_parts.hpp"

#include <regex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "llama/command_line/known_flags.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/server_words.hpp"
#include "llama/command_line/setup/container.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

// std::regex recurses for each letter.
constexpr std::size_t k_longest_matched = 1000;

bool fits(const std::string& text, const std::regex& form) {
  return text.size() <= k_longest_matched && std::regex_match(text, form);
}

// Numbers, switches and the names of devices, alone or in a list.
bool is_setting(const std::string& value) {
  static const std::regex k_setting(
      R"(((-?\d{1,10}(\.\d{1,8})?[kKmMG]?|0x[\da-fA-F]{1,16}|on|off|auto|all|none|true|false|low|medium|high|)"
      R"((CPU|CUDA|ROCm|Vulkan|SYCL|RPC)\d{0,2})([,/:-]|$))+)",
      std::regex::icase);
  return fits(value, k_setting);
}

// Its strings are settings. The keys of an object are names in a template or an API.
bool holds_only_settings(const Json& value) {
  return value.is_structured() ? std::all_of(value.begin(), value.end(), holds_only_settings)
                               : !value.is_string() || is_setting(value.get<std::string>());
}

bool takes_own_words(const std::string& flag) {
  return is_one_of(
      flag, {"--cache-type-k", "--cache-type-v", "--cache-type-k-draft", "--cache-type-v-draft",
             "--split-mode", "--numa", "--spec-type", "--reasoning-format", "--pooling", "--rope-scaling",
             "--load-mode", "--samplers", "--sampling-seq", "--override-tensor", "--override-tensor-draft",
             "--hf-repo", "--hf-repo-draft", "--attention"});
}

std::string public_value(const std::string& typed_flag, const std::string& value, Strings& left_out) {
  static const std::regex k_override(R"(([a-z0-9_.]+=(int|float|bool):[\w.-]{1,10},?)+)");
  static const std::regex k_format(
      R"((chatml|llama|mistral|gemma|phi|deepseek|gpt-oss|command-r)[\w-]{0,10})");
  const std::string flag = long_spelling(typed_flag);
  const auto json = flag == "--chat-template-kwargs" ? parse_json(value) : std::nullopt;
  const bool is_name = is_one_of(flag, {"--alias", "--tags", "--api-key", "--hf-token", "--rpc"});
  if (value.ends_with(".gguf") && !is_name && !contains(value, "://")) return "./" + base_name(value);
  if ((is_setting(value) && !is_name) || takes_own_words(flag) || (json && holds_only_settings(*json)) ||
      (flag == "--override-kv" && fits(value, k_override)) ||
      (flag == "--chat-template" && fits(value, k_format)))
    return value;
  left_out.push_back(value);
  return flag == "--slot-save-path" ? "./"
         : flag == "--host"         ? "127.0.0.1"
         : names_file(flag)         ? "FILE"
                                    : "VALUE";
}

// Past `cd`, variables, numactl, ssh or a container's options.
Strings::const_iterator server_flags_in(const Strings& words) {
  auto start = std::ranges::find_if(words, [](const std::string& it) {
    return !is_assignment(it) && (base_name(it) == "llama-server" || is_unified_binary(it));
  });
  if (start != words.end()) return start + 1;
  start = std::ranges::find_if(words,
                               [](const std::string& it) { return contains(it, "/") && !is_assignment(it); });
  const auto container = read_container_run({start, words.end()});
  return container ? words.end() - std::ssize(container->command) : start;
}

}  // namespace

std::string public_command(const std::string& stored, Strings& left_out) {
  static const std::regex k_flag(R"(--?[a-zA-Z][a-zA-Z0-9_-]{0,40})");
  Strings words;
  try {
    const Environment none;
    for (const NextToken next = read_tokens(stored, none, none); const auto token = next();) {
      if (token->kind == ShellToken::Kind::separator) words.clear();
      if (token->kind == ShellToken::Kind::word) words.push_back(token->text);
    }
  } catch (const InputError&) {
    words.clear();
  }
  const auto flags = server_flags_in(words);
  Strings line;
  for (const auto& word : filtered(Strings(words.cbegin(), flags), is_assignment)) {
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(name.size() + 1);
    const std::string flag = flag_of_variable(name);
    if (!bears_on_server(name) || (flag.empty() && !is_setting(value))) continue;
    line.push_back(name + "=" + shell_quote(flag.empty() ? value : public_value(flag, value, left_out)));
  }
  line.emplace_back("./llama-server");
  for (Strings group : flag_groups({flags, words.cend()})) {
    if (const auto equals = group[0].find('='); equals != std::string::npos)
      group = {group[0].substr(0, equals), group[0].substr(equals + 1)};
    if (!fits(group[0], k_flag)) continue;
    line.push_back(group[0]);
    for (std::size_t i = 1; i < group.size(); ++i)
      line.push_back(group[0] == "--api-key" ? "\"$API_KEY\""
                                             : shell_quote(public_value(group[0], group[i], left_out)));
  }
  return join(line, " ");
}

Strings public_log_lines(std::string_view log, bool may_quote_user) {
  static const std::regex k_assertion(
      R"(([\w-]{1,40}\.(c|cpp|cu|cuh|h|hpp):\d{1,5}): (GGML_ASSERT\(.{1,200}\) failed)?)");
  static const std::regex k_form(
      R"(terminate called after throwing an instance of '(std|nlohmann)::[\w:]{1,60}'|)"
      R"((CUDA|ROCm) error: (out of memory|an illegal memory access|invalid (configuration )?argument|)"
      R"(unspecified launch failure|misaligned address|no kernel image|operation not supported)|)"
      R"(vk::\w{1,20}::\w{1,40}: Error[A-Za-z]{1,40}|)"
      R"(allocating [\d.]{1,12} MiB on device \d{1,2}: cudaMalloc failed: out of memory|)"
      R"(failed to allocate (\w{1,10} )?(compute )?buffers?( of size \d{1,15})?|)"
      R"(unknown (model architecture|pre-tokenizer type): '[a-z0-9_.-]{1,24}'|)"
      R"(missing tensor '[a-z0-9_.]{1,60}'|wrong number of tensors; expected \d{1,6}, got \d{1,6}|)"
      R"((invalid|unknown|while handling) argument:? "?--?[a-z][a-z0-9-]{0,40}"?|)"
      R"(failed to remove sequence \d{1,4} with p0=\d{1,8}, p1=-?\d{1,8}|Unexpected empty grammar stack|)"
      R"(failed to (load model|create context)|no usable GPU found|ggml_cuda_init: failed to initialize|)"
      R"((prompt )?eval time = +[\d.]{1,12} ms / +\d{1,8} (tokens|runs) \([\d. ]{1,14} ms per token, [\d. ]{1,14} tokens per second\))");
  Strings lines;
  for (const auto& whole : split(log, '\n')) {
    const std::string line = whole.substr(0, k_longest_matched);
    Strings parts;
    std::smatch found;
    if (std::regex_search(line, found, k_assertion) && (!may_quote_user || found[3].matched))
      parts.push_back(found.str(1) + (!found[3].matched ? ""
                                      : may_quote_user  ? ": GGML_ASSERT failed"
                                                        : ": " + found.str(3)));
    if (std::regex_search(line, found, k_form)) parts.push_back(found.str());
    if (!parts.empty()) add_once(lines, join(parts, ": "));
  }
  return lines;
}

std::string public_request(const std::string& body, const std::string& extra_body) {
  auto request = parse_json(body);
  if (!request || !request->is_object()) return body;
  const Json users = parse_json(extra_body).value_or(Json::object());
  const Json before = *request;
  for (const auto& item : users.items()) {
    if (!holds_only_settings(item.value())) request->erase(item.key());
  }
  if (!is_one_of(string_at(*request, "model"), {"", "any"})) (*request)["model"] = "any";
  return *request == before ? body : to_text(*request);
}

std::string without_quotations(const std::string& text, const Strings& private_texts) {
  constexpr std::size_t k_shortest_text = 6;
  constexpr std::size_t k_stretch = 16;
  std::vector<bool> is_quoted(text.size());
  for (const auto& own : private_texts) {
    const std::size_t length = std::min(own.size(), k_stretch);
    for (std::size_t at = 0; length >= k_shortest_text && at + length <= text.size(); ++at) {
      if (contains(own, std::string_view(text).substr(at, length)))
        std::fill_n(is_quoted.begin() + static_cast<std::ptrdiff_t>(at), length, true);
    }
  }
  std::string rest;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_quoted[at]) rest += text[at];
    if (is_quoted[at] && (at == 0 || !is_quoted[at - 1])) rest += "...";
  }
  return rest;
}

}  // namespace bracket
