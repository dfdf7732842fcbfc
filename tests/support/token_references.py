"""The reference for a tokenizer.json, in whichever major version of `tokenizers` is installed."""

import tokenizers

IS_VERSION_1 = not tokenizers.__version__.startswith("0.")

# Characters that Unicode added after version 9. NFC reorders or composes them in tokenizers 1.0, but not
# in 0.23, which transformers uses and dcp follows. So only 0.23 can judge them.
_NEWER_THAN_UNICODE_9 = """
7FD 897-89F 8CA-8D3 9FE C3C D3B-D3C EBA 1715 1ABF-1ADD 1AE0-1AEB 1DF6-1DFA A82C 10D24-10D27 10D69-10D6D
10EAB-10EAC 10EFA-10EFB 10EFD-10EFF 10F46-10F50 10F82-10F85 11070 1133B 113C2 113CE-113D0 1145E 11839-1183A
1193D-1193E 11943 119E0 11A34 11A47 11A99 11D42 11D44-11D45 11D97 11F41-11F42 1611E 1612F 16D67 16FF0-16FF1
1E08F 1E130-1E136 1E2AE 1E2EC-1E2EF 1E4EC-1E4EF 1E5EE-1E5EF 1E6E3 1E6E6 1E6EE-1E6EF 1E6F5
"""
NFC_DIFFERS_IN_VERSION_1 = {
    code
    for span in _NEWER_THAN_UNICODE_9.split()
    for code in range(int(span.split("-")[0], 16), int(span.split("-")[-1], 16) + 1)
}


def load_tokenizer_json(path):
    """Returns the texts of the added tokens, and a function from a list of texts to their lists of ids."""
    peer = tokenizers.Tokenizer.from_file(str(path))
    if not IS_VERSION_1:
        peer.no_truncation()
        peer.no_padding()
        added, encode_batch = peer.get_added_tokens_decoder(), peer.encode_batch_fast
    else:
        peer.truncation = peer.padding = None
        compiled = peer.compile()
        added, encode_batch = compiled.added_tokens, compiled.encode_batch
    return [token.content for token in added.values()], lambda texts: [e.ids for e in encode_batch(texts)]
