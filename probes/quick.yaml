# Does the new build start, answer sanely and parse tool calls, and is it far slower? It takes about two minutes.
#
#   llama-bracket run quick --new NEW    # against the server that you are running
#   llama-bracket run quick --old OLD --new NEW -m MODEL.gguf -- -ngl 99
#
# Its pass always has a caveat, which says what loss it could not have seen.
format: 1
description: What is broken or far slower, in two minutes
quick: true
checks: [parser, recall, speed]
margin: 20
budget: 2m
