"""The reference for a tokenizer.json, in whichever major version of `tokenizers` is installed."""

import tokenizers


def load_tokenizer_json(path):
    """Returns the texts of the added tokens, and a function from a list of texts to their lists of ids."""
    peer = tokenizers.Tokenizer.from_file(str(path))
    if tokenizers.__version__.startswith("0."):
        peer.no_truncation()
        peer.no_padding()
        added, encode_batch = peer.get_added_tokens_decoder(), peer.encode_batch_fast
    else:
        peer.truncation = peer.padding = None
        compiled = peer.compile()
        added, encode_batch = compiled.added_tokens, compiled.encode_batch
    return [token.content for token in added.values()], lambda texts: [e.ids for e in encode_batch(texts)]
