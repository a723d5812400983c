#include "llama/command_line/known_flags.hpp"

#include <map>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

using Table = std::map<std::string, std::string, std::less<>>;

// Each word of a row leads to the row's first.
Table table_of(std::string_view rows) {
  Table table;
  for (const auto& row : split(rows, ',')) {
    const Strings words = split(trim(row), ' ');
    for (const auto& word : words) table[word] = words[0];
  }
  return table;
}

const Table& long_spellings() {
  static const Table k_table = table_of(
      "--threads -t, --threads-batch -tb, --cpu-mask -C, --cpu-range -Cr, --cpu-mask-batch -Cb, "
      "--cpu-range-batch -Crb, --lookup-cache-static -lcs, --lookup-cache-dynamic -lcd, --ctx-size -c, "
      "--n-predict -n --predict, --batch-size -b, --ubatch-size -ub, "
      "--ctx-checkpoints -ctxcp --swa-checkpoints, --checkpoint-min-step -cms, "
      "--checkpoint-every-n-tokens -cpent, --cache-ram -cram, --kv-unified -kvu, --no-kv-unified -no-kvu, "
      "--flash-attn -fa, --no-flash-attn -no-fa, --prompt -p, --file -f, --binary-file -bf, --escape -e, "
      "--reverse-prompt -r, --special -sp, --seed -s, --sampling-seq --sampler-seq, --temp --temperature, "
      "--top-nsigma --top-n-sigma, --typical --typical-p, --logit-bias -l, --json-schema -j, "
      "--json-schema-file -jf, --backend-sampling -bs, --kv-offload -kvo, --no-kv-offload -nkvo, "
      "--no-repack -nr, --cache-type-k -ctk, --cache-type-v -ctv, --defrag-thold -dt, --parallel -np, "
      "--cont-batching -cb, --no-cont-batching -nocb, --mmproj -mm, --mmproj-url -mmu, "
      "--no-mmproj-auto --no-mmproj, --direct-io -dio, --no-direct-io -ndio, --load-mode -lm, --device -dev, "
      "--override-tensor -ot, --cpu-moe -cmoe, --n-cpu-moe -ncmoe, --n-gpu-layers -ngl --gpu-layers, "
      "--split-mode -sm, --tensor-split -ts, --main-gpu -mg, --fit -fit, --fit-target -fitt, --fit-ctx "
      "-fitc, "
      "--alias -a, --model -m, --model-url -mu, --docker-repo -dr, --hf-repo -hf -hfr, --hf-file -hff, "
      "--hf-token -hft, --agent -ag, --no-agent -no-ag, --webui --ui, --no-webui --no-ui, "
      "--embeddings --embedding, --reranking --rerank, --timeout -to, --reasoning -rea, "
      "--slot-prompt-similarity -sps, --verbose -v --log-verbose, --verbosity -lv --log-verbosity, "
      "--hf-repo-draft -hfd -hfrd --spec-draft-hf, --threads-draft -td --spec-draft-threads, "
      "--threads-batch-draft -tbd --spec-draft-threads-batch, --cpu-mask-draft -Cd, --cpu-range-draft -Crd, "
      "--cpu-mask-batch-draft -Cbd, --cache-type-k-draft -ctkd --spec-draft-type-k, "
      "--cache-type-v-draft -ctvd --spec-draft-type-v, --ctx-size-draft -cd, "
      "--override-tensor-draft -otd --spec-draft-override-tensor, --cpu-moe-draft -cmoed "
      "--spec-draft-cpu-moe, "
      "--n-cpu-moe-draft -ncmoed --spec-draft-n-cpu-moe --spec-draft-ncmoe, "
      "--draft-p-min --spec-draft-p-min, --draft-p-split --spec-draft-p-split, "
      "--device-draft -devd --spec-draft-device, "
      "--n-gpu-layers-draft -ngld --gpu-layers-draft --spec-draft-ngl, --model-draft -md --spec-draft-model, "
      "--draft-max --draft --draft-n, --draft-min --draft-n-min, --multi-token-prediction -mtp, "
      "--run-time-repack -rtr, --attention-max-batch -amb, --mla-use -mla, --fused-moe -fmoe");
  return k_table;
}

bool is_listed(std::string_view flag, std::string_view spaced) {
  return contains(" " + std::string(spaced) + " ", " " + std::string(flag) + " ");
}

}  // namespace

std::string long_spelling(std::string_view flag) {
  flag = flag.substr(0, flag.find('='));
  const std::string typed = flag.starts_with("--") ? replace_all(flag, "_", "-") : std::string(flag);
  const auto found = long_spellings().find(typed);
  return found == long_spellings().end() ? typed : found->second;
}

std::string option_of(std::string_view flag) {
  const std::string name = long_spelling(flag);
  return name.starts_with("--no-") && name != "--no-host" ? "--" + name.substr(5) : name;
}

bool has_opposite(std::string_view flag) {
  return is_listed(
      option_of(flag),
      "--kv-unified --cache-idle-slots --context-shift --perf --escape --warmup --kv-offload "
      "--repack --cont-batching --mmproj-auto --mmproj-offload --mmap --direct-io --op-offload "
      "--cors-credentials --ui-mcp-proxy --webui-mcp-proxy --agent --webui --cache-prompt --slots "
      "--models-autoload --jinja --reasoning-preserve --skip-chat-parsing --prefill-assistant "
      "--log-prefix --log-timestamps --spec-draft-backend-sampling");
}

bool is_switch(std::string_view flag) {
  const std::string name = long_spelling(flag);
  return name.starts_with("--no-") || name.ends_with("-default") || has_opposite(name) ||
         is_listed(name,
                   "--swa-full --special --spm-infill --ignore-eos --backend-sampling --mlock --cpu-moe "
                   "--check-tensors --reuse-port --embeddings --reranking --metrics --props "
                   "--lora-init-without-apply --log-disable --verbose --offline --cpu-moe-draft "
                   "--multi-token-prediction --run-time-repack --fused-moe");
}

std::string with_dashes(std::string_view name) {
  const std::string with_one = "-" + std::string(name);
  return long_spellings().contains(with_one) ? with_one : "-" + with_one;
}

std::string flag_of_variable(std::string_view name) {
  static const Table k_irregular = table_of(
      "--batch-size BATCH, --ubatch-size UBATCH, --checkpoint-min-step CHECKPOINT_MIN_SPACING_NT, "
      "--rope-scaling ROPE_SCALING_TYPE, --parallel N_PARALLEL, --direct-io DIO, --path STATIC_PATH, "
      "--metrics ENDPOINT_METRICS, --props ENDPOINT_PROPS, --slots ENDPOINT_SLOTS, --reasoning-format THINK, "
      "--reasoning-budget THINK_BUDGET, --reasoning-budget-message THINK_BUDGET_MESSAGE, "
      "--hf-repo-draft SPEC_DRAFT_HF_REPO, --cache-type-k-draft SPEC_DRAFT_CACHE_TYPE_K, "
      "--cache-type-v-draft SPEC_DRAFT_CACHE_TYPE_V");
  if (name == "LLAMA_API_KEY") return "--api-key";
  if (name == "HF_TOKEN") return "--hf-token";
  if (!name.starts_with("LLAMA_ARG_")) return "";
  name.remove_prefix(10);
  const auto found = k_irregular.find(name);
  return found == k_irregular.end() ? "--" + replace_all(lower(name), "_", "-") : found->second;
}

std::string list_of(std::string_view flag) {
  static const Table k_lists = table_of(
      "--override-tensor, --n-cpu-moe --cpu-moe, --override-tensor-draft, --n-cpu-moe-draft --cpu-moe-draft, "
      "--override-kv, --spec-type --spec-default, --lora --lora-scaled, "
      "--control-vector --control-vector-scaled, --rpc, --api-key --api-key-file, --alias, --tags, "
      "--logit-bias, --reverse-prompt, --dry-sequence-breaker");
  const auto found = k_lists.find(long_spelling(flag));
  return found == k_lists.end() ? "" : found->second;
}

}  // namespace bracket
