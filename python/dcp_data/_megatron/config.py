"""From Megatron's dataset config back to the flags that made it."""

import os
from typing import Any

from megatron.core.datasets.gpt_dataset import GPTDatasetConfig

from dcp_data._core import UsageError
from dcp_data._megatron import interfaces, release

_SPLITS = ("train", "valid", "test")

# Each field of GPTDatasetConfig is in one of these three sets. A job that sets any other field is refused.
_READ_FIELDS = {
    "add_extra_token_to_sequence",
    "allow_ambiguous_pad_tokens",
    "blend",
    "blend_per_split",
    "create_attention_mask",
    "drop_last_partial_validation_sequence",
    "eod_mask_loss",
    "fast_cache_load",
    "full_validation",
    "inter_document_masking",
    "mid_level_dataset_surplus",
    "mmap_bin_files",
    "mock",
    "multiple_validation_sets",
    "object_storage_cache_path",
    "path_to_cache",
    "random_seed",
    "reset_attention_mask",
    "reset_position_ids",
    "sequence_length",
    "split",
    "split_matrix",
    "tokenizer",
}
_REFUSED_FIELDS = {"hybrid_context_parallel"}
_FIELDS_WITHOUT_EFFECT = {
    # These only make Megatron start faster.
    "defer_npy_index_mmap",
    "num_dataset_builder_threads",
    "sequences_per_dataset",
    # Only the datasets that dcp refuses read these.
    "context_parallel_size",
    "data_parallel_size",
    "dynamic_context_parallel",
    "sequence_parallel_size",
    "sft_mock_dataset_config_json",
    "varlen_mock_dataset_config_json",
    "varlen_sbhd_validation",
}
KNOWN_FIELDS = _READ_FIELDS | _REFUSED_FIELDS | _FIELDS_WITHOUT_EFFECT


def config_keywords(config: Any) -> dict[str, Any]:
    _refuse_unsupported(config)
    if config.blend:
        sources = {"data_path": _words(config.blend), "split": config.split}
    else:
        sources = {
            f"{split}_data_path": _words(blend)
            for split, blend in zip(_SPLITS, config.blend_per_split, strict=True)
            if blend is not None
        }
    by_document = bool(config.inter_document_masking)
    dense_mask = bool(config.create_attention_mask) and not by_document
    return {
        **sources,
        **_tokenizer_keywords(config.tokenizer, bool(config.allow_ambiguous_pad_tokens)),
        "seed": config.random_seed,
        "seq_length": config.sequence_length,
        "data_cache_path": config.path_to_cache,
        "object_storage_cache_path": config.object_storage_cache_path,
        "mmap_bin_files": bool(config.mmap_bin_files),
        "mid_level_dataset_surplus": config.mid_level_dataset_surplus,
        "multiple_validation_sets": bool(config.multiple_validation_sets),
        "full_validation": bool(config.full_validation),
        "keep_last_partial_validation_sequence": not config.drop_last_partial_validation_sequence,
        "allow_ambiguous_pad_tokens": bool(config.allow_ambiguous_pad_tokens),
        "dataloader_fast_cache_load": bool(config.fast_cache_load),
        "reset_position_ids": bool(config.reset_position_ids),
        "eod_mask_loss": bool(config.eod_mask_loss),
        "create_attention_mask": dense_mask,
        "reset_attention_mask": dense_mask and bool(config.reset_attention_mask),
        "dataloader_inter_document_masking": by_document,
        "cu_seqlens_by_row": by_document,
    }


def _refuse_unsupported(config: Any) -> None:
    for name in sorted(_READ_FIELDS):
        release.attribute(config, name)
    interfaces.check_fields(config, GPTDatasetConfig, KNOWN_FIELDS)
    unsupported = {
        "mock data (--mock-data, or no --data-path)": config.mock,
        "add_extra_token_to_sequence=False": not config.add_extra_token_to_sequence,
        # 0.21 has no such field, and no such flag.
        "--hybrid-context-parallel": getattr(config, "hybrid_context_parallel", False),
    }
    for name, is_used in unsupported.items():
        if is_used:
            raise UsageError(f"dcp_data.megatron does not support {name}. Run this job without dcp")


def _words(blend: tuple[list[str], list[float] | None]) -> list[object]:
    prefixes, weights = blend
    if weights is None:
        return list(prefixes)
    return [word for pair in zip(weights, prefixes, strict=True) for word in pair]


def _tokenizer_keywords(tokenizer: Any, allow_ambiguous_pad: bool) -> dict[str, Any]:
    """The job's tokenizer names the cache files, and is checked against the one that made the data."""
    library = getattr(tokenizer, "library", None)
    given = getattr(tokenizer, "additional_args", {})
    # An argument that dcp has no flag for, such as eos_token, may change the special ids.
    if any(name not in _FLAGS | _NEGATED_FLAGS and value is not None for name, value in given.items()):
        library = None
    if library == "megatron" and tokenizer.path == "GPT2BPETokenizer":
        named = {"tokenizer_type": tokenizer.path}
    elif library in _TYPES and (library != "huggingface" or _has_tokenizer_json(tokenizer.path)):
        named = {"tokenizer_type": _TYPES[library], "tokenizer_model": tokenizer.path}
    else:
        # Batches depend only on a tokenizer's special ids, so any other kind reads as a NullTokenizer.
        named = {"tokenizer_type": "NullTokenizer"}
        pad_id = _pad_id(tokenizer, allow_ambiguous_pad)
        given = {"vocab_size": tokenizer.vocab_size, "eod_id": tokenizer.eod, "pad_id": pad_id}
    keywords: dict[str, Any] = dict(named)
    for argument, value in given.items():
        if argument in _NEGATED_FLAGS:
            keywords[_NEGATED_FLAGS[argument]] = not value
        elif argument in _FLAGS and value not in ([], ""):
            keywords[_FLAGS[argument]] = value
    return keywords | {"megatron_version": release.cache_version(tokenizer)}


def _has_tokenizer_json(name: Any) -> bool:
    """Megatron has loaded the tokenizer, so the files of a name on the hub are in the hub's cache."""
    if name is None or os.path.exists(name):
        return name is not None and (os.path.isfile(name) or os.path.isfile(f"{name}/tokenizer.json"))
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "tokenizer.json"), str)


def _pad_id(tokenizer: Any, allow_ambiguous: bool) -> int | None:
    """As in Megatron, a pad id that is also another special token's does not count."""

    def special(name: str) -> Any:
        try:
            return getattr(tokenizer, name)
        except (AttributeError, NotImplementedError):
            return None

    others = [value for key, value in (special("special_tokens_dict") or {}).items() if key != "pad_token"]
    pad = special("pad")
    if pad is None or (not allow_ambiguous and pad in (others or [special("eos"), special("eod")])):
        return None
    return int(pad)


_TYPES = {
    "huggingface": "HuggingFaceTokenizer",
    "null-text": "NullTokenizer",
    "sentencepiece": "SentencePieceTokenizer",
    "tiktoken": "TikTokenizer",
}
# The arguments of Megatron's tokenizers.
_FLAGS = {
    "additional_special_tokens": "tokenizer_special_tokens",
    "chat_template": "chat_template",
    "eod_id": "null_tokenizer_eod_id",
    "legacy": "tokenizer_sentencepiece_legacy",
    "merges_file": "merge_file",
    "num_special_tokens": "tiktoken_num_special_tokens",
    "pad_id": "null_tokenizer_pad_id",
    "pattern": "tiktoken_pattern",
    "special_tokens": "tokenizer_special_tokens",
    "trust_remote_code": "trust_remote_code",
    "use_gigatoken": "use_gigatoken",
    "vocab_file": "vocab_file",
    "vocab_size": "vocab_size",
}
_NEGATED_FLAGS = {
    "ignore_extra_whitespaces": "no_tokenizer_sentencepiece_ignore_extra_whitespaces",
    "include_special_tokens": "tokenizer_hf_no_include_special_tokens",
    "use_fast": "tokenizer_hf_no_use_fast",
}
