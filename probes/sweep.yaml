# Which flags are fastest? Every build given is tried with every combination, and the first is the baseline.
#
#   llama-bracket run sweep --server BUILD -m MODEL.gguf -- -ngl 99
#   llama-bracket run sweep --old OLD --new NEW -m MODEL.gguf -- -ngl 99
#
# Copy this file to try other groups. It ranks by speed, and shows beside that what each side costs in quality.
format: 1
description: Batch sizes against KV cache types
checks:
  speed:
    n-gen: 128
  quality:
matrix:
  batch:
    ub512: -ub 512
    ub256: -ub 256
    ub2048: -b 2048 -ub 2048
  kv:
    f16: -ctk f16 -ctv f16
    q8: -fa on -ctk q8_0 -ctv q8_0
  # prefix:
  #   unpinned:
  #   node0: numactl --cpunodebind=0 --membind=0
  # env:
  #   graphs:
  #   no-graphs: GGML_CUDA_DISABLE_GRAPHS=1
