# Is MTP worth turning on, and at what depth? The flags are spelt as the build wants them.
#
#   llama-bracket run mtp --server BUILD -m MODEL.gguf -- -ngl 99
format: 1
description: MTP off against five draft depths, on natural replies
checks: [spec]
budget: 40m
matrix:
  mtp:
    off: off
    depth-1: 1
    depth-2: 2
    depth-3: 3
    depth-4: 4
    depth-6: 6
