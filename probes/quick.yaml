# Does the new build start, answer sanely, compute as well, and keep its API and tool calls? Is it far slower?
# It ends within two minutes, on any machine.
#
#   llama-bracket run quick --new NEW    # against the server that you are running
#   llama-bracket run quick --old OLD --new NEW -m MODEL.gguf -- -ngl 99
#
# Its pass always has a caveat, which says what loss it could not have seen.
format: 1
description: What is broken or far slower, within two minutes
quick: true
checks: [parser, api, fuzz, vision, recall, quality, memory, speed]
margin: 20
budget: 2m
