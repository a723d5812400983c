#include "command/secrets.hpp"
#include "config/rosters.hpp"
#include "util/error.hpp"

// A preset's key is a flag without its dashes, or the flag's variable.
namespace bracket {
namespace {

constexpr std::size_t k_largest_preset = 1U << 20U;

bool is_among(const std::string& key, std::string_view spaced) {
  return has(split(spaced, ' '), key);
}

// Those that take one dash.
constexpr std::string_view k_short =
    "t tb C Cr Cb Crb lcs lcd c n b ub ctxcp cms cram kvu no-kvu fa p f bf e r sp s l j jf bs kvo nkvo nr "
    "ctk ctv dt np cb nocb mm mmu dio ndio lm dev ot cmoe ncmoe ngl sm ts mg fitt fitc a m mu dr hf hfr hff "
    "hft ag no-ag to rea sps v lv hfd hfrd td tbd Cd Crd Cbd ctkd ctvd otd cmoed ncmoed devd ngld md";
// Those that take no value, and are left out when false.
constexpr std::string_view k_switches =
    "swa-full sp special spm-infill ignore-eos bs backend-sampling no-host mlock cmoe cpu-moe check-tensors "
    "reuse-port embedding embeddings rerank reranking metrics props lora-init-without-apply log-disable v "
    "verbose log-verbose offline spec-draft-cpu-moe cmoed cpu-moe-draft spec-default";
// Those that take no value, and have a --no- form.
constexpr std::string_view k_pairs =
    "kv-unified cache-idle-slots context-shift perf escape warmup kv-offload repack cont-batching "
    "mmproj-auto mmproj-offload mmap direct-io op-offload cors-credentials ui-mcp-proxy webui-mcp-proxy "
    "agent ui webui cache-prompt slots models-autoload jinja reasoning-preserve skip-chat-parsing "
    "prefill-assistant log-prefix log-timestamps spec-draft-backend-sampling";
// The router's own, which a single server does not know.
constexpr std::string_view k_for_the_router = "version load-on-startup stop-timeout";

// The key's flag without dashes. Short forms of pairs are spelt out.
std::string flag_name(const std::string& key) {
  static const std::map<std::string, std::string> k_irregular = {
      {"kvu", "kv-unified"},
      {"no-kvu", "no-kv-unified"},
      {"e", "escape"},
      {"kvo", "kv-offload"},
      {"nkvo", "no-kv-offload"},
      {"nr", "no-repack"},
      {"cb", "cont-batching"},
      {"nocb", "no-cont-batching"},
      {"dio", "direct-io"},
      {"ndio", "no-direct-io"},
      {"ag", "agent"},
      {"no-ag", "no-agent"},
      {"no-mmproj", "no-mmproj-auto"},
      {"LLAMA_ARG_BATCH", "batch-size"},
      {"LLAMA_ARG_UBATCH", "ubatch-size"},
      {"LLAMA_ARG_CHECKPOINT_MIN_SPACING_NT", "checkpoint-min-step"},
      {"LLAMA_ARG_ROPE_SCALING_TYPE", "rope-scaling"},
      {"LLAMA_ARG_N_PARALLEL", "parallel"},
      {"LLAMA_ARG_DIO", "direct-io"},
      {"LLAMA_ARG_STATIC_PATH", "path"},
      {"LLAMA_ARG_ENDPOINT_METRICS", "metrics"},
      {"LLAMA_ARG_ENDPOINT_PROPS", "props"},
      {"LLAMA_ARG_ENDPOINT_SLOTS", "slots"},
      {"LLAMA_ARG_THINK", "reasoning-format"},
      {"LLAMA_ARG_THINK_BUDGET", "reasoning-budget"},
      {"LLAMA_ARG_THINK_BUDGET_MESSAGE", "reasoning-budget-message"},
      {"LLAMA_ARG_SPEC_DRAFT_HF_REPO", "hf-repo-draft"},
      {"LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_K", "cache-type-k-draft"},
      {"LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_V", "cache-type-v-draft"},
      {"LLAMA_API_KEY", "api-key"},
      {"HF_TOKEN", "hf-token"}};
  if (k_irregular.contains(key)) return k_irregular.at(key);
  return key.starts_with("LLAMA_ARG_") ? replace_all(lower(key.substr(10)), "_", "-") : key;
}

struct Entry {
  std::string name;
  std::string value;
};

struct IniSection {
  std::string name;
  int line = 0;
  std::vector<Entry> entries;
};

void add_flag(Strings& args, const Entry& entry) {
  const std::string& name = entry.name;
  const bool is_negative = name.starts_with("no-") && is_among(name.substr(3), k_pairs);
  const bool is_off = is_one_of(lower(entry.value), {"false", "off", "0", "disabled"});
  if (is_negative || is_among(name, k_pairs)) {
    args.push_back((is_negative != is_off ? "--no-" : "--") + name.substr(is_negative ? 3 : 0));
    return;
  }
  const std::string flag = (is_among(name, k_short) ? "-" : "--") + name;
  // A flag that is newer than these lists is a switch if its value says so.
  const bool is_switch =
      is_among(name, k_switches) || (is_one_of(lower(entry.value), {"true", "false"}) &&
                                     !is_among(name, "fa flash-attn fit rea reasoning log-colors"));
  if (!is_switch) args.insert(args.end(), {flag, entry.value});
  if (is_switch && !is_off) args.push_back(flag);
}

std::vector<IniSection> read_sections(const std::string& file) {
  std::vector<IniSection> sections = {{"default", 1}};
  int number = 0;
  for (const auto& typed :
       split(read_text_file(expand_home(file), "--models-preset", k_largest_preset), '\n')) {
    ++number;
    note_secrets_in(typed);
    const std::string_view line = trim(std::string_view(typed).substr(0, typed.find_first_of(";#")));
    const auto equals = line.find('=');
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::string name(trim(line.substr(1, line.size() - 2)));
      std::erase_if(sections,
                    [&](const IniSection& earlier) { return earlier.name == name; });  // as the server does
      sections.push_back({name, number});
    } else if (equals != std::string_view::npos && equals > 0 && !line.starts_with('-') &&
               !contains(trim(line.substr(0, equals)), " ")) {
      const std::string name = flag_name(std::string(trim(line.substr(0, equals))));
      if (!is_among(name, k_for_the_router))
        sections.back().entries.push_back({name, std::string(trim(line.substr(equals + 1)))});
    } else if (!line.empty()) {
      throw InputError("{}:{}: this is neither [a model] nor a setting; write it like `ctx-size = 4096`",
                       file, number);
    }
  }
  return sections;
}

}  // namespace

Roster read_models_preset(const std::string& file) {
  const auto sections = read_sections(file);
  const auto shared = std::ranges::find_if(sections, [](const IniSection& it) { return it.name == "*"; });
  Roster roster;
  for (const IniSection& section : sections) {
    if (section.name == "*" || (section.name == "default" && section.entries.empty())) continue;
    std::vector<Entry> entries = shared == sections.end() ? std::vector<Entry>() : shared->entries;
    for (const Entry& entry : section.entries) {
      std::erase_if(entries, [&](const Entry& earlier) { return earlier.name == entry.name; });
      entries.push_back(entry);
    }
    ModelOptions model{.label = section.name,
                       .source = fmt::format("{}:{}", file, section.line),
                       .base = fs::path(absolute_path(file)).parent_path().string()};
    for (const Entry& entry : entries) add_flag(model.layer.args, entry);
    roster.add(std::move(model));
  }
  return roster;
}

}  // namespace bracket
