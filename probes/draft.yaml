# Which drafting pays? It tries MTP if the model has it, each n-gram type of the build, and a draft model if you give one.
#
#   llama-bracket run draft --server BUILD -m MODEL.gguf -- -ngl 99
#   llama-bracket run draft --server BUILD -m MODEL.gguf -- -ngl 99 -md SMALL.gguf
format: 1
description: Drafting off against every drafter that the build and the model have
checks: [spec]
budget: 40m
matrix:
  drafting:
    off: {mtp: off}
    each: {drafters: true}
