# Do tool calls still work? Nothing is timed.
#
#   llama-bracket run tool-calls --old OLD --new NEW -m MODEL.gguf -- --jinja
#   llama-bracket run tool-calls --server BUILD --llama-swap config.yaml
format: 1
description: The parser and the live model, with enough tries to show a fault that strikes now and then
checks:
  parser:
  tools:
    tool-tries: 3
