# Can I switch to the new build?
#
#   llama-bracket run pre-upgrade --old OLD --new NEW -m MODEL.gguf -- -ngl 99
#   llama-bracket run pre-upgrade --llama-swap config.yaml --new NEW
#
# To keep your own set-up, copy this file and fill in what is commented out.
format: 1
description: Every default check, with the tool calls of all models ahead of any timing
margin: 2
fill-context: true

# sides:
#   old: ~/llama.cpp-old/build
#   new: ~/llama.cpp/build
# args: -ngl 99 -fa on
# models:
#   coder:
#     path: ~/models/coder.gguf
#     args: -c 65536
#     sides:
#       new: --cache-ram 0
#   small:
#     path: ~/models/small.gguf
#     checks: [parser, tools]
