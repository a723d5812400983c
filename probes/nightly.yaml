# Did last night's build break anything? docs/nightly.md has the crontab line and the systemd timer.
#
#   llama-bracket run nightly --old GOOD --new release:latest -m MODEL.gguf -- -ngl 99
#   llama-bracket history
#
# To keep your own set-up, copy this file and fill in what is commented out.
format: 1
description: Every default check, unattended, with sizes that stay the same from night to night
n-prompt: [512, 2k]
n-gen: 128
soak: true
results: ~/.local/state/llama-bracket/nightly
keep: 400
skip-unchanged: true
lock-wait: 5s

# sides:
#   old: ~/llama.cpp-good/build    # leave this one alone, so that history has a fixed point
#   new: ~/llama.cpp/build
# args: -ngl 99 -fa on
# models: [~/models/coder.gguf]
# before: sudo -n systemctl stop llama-server
# after: sudo -n systemctl start llama-server
# webhook: https://chat.example.org/hooks/TOKEN
