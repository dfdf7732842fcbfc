"""The keywords of each call, for editors and type checkers.

Generated from config/options. To update it, run: cmake --build build --target update_options
"""

# fmt: off
# ruff: noqa: E501

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

Path = str | PathLike[str]
# Prefixes, or a weight before each prefix, or pairs of a weight and a prefix.
Blend = Path | Sequence[float | Path | tuple[float, Path]]


class PreprocessKeywords(TypedDict, total=False):
    output_prefix: Path | None
    """The output is PREFIX_KEY_document.bin and .idx, for each of json_keys. If you give a prefix,
    you must also name a tokenizer. Default: the input file's name."""
    json_keys: str | Sequence[str] | None
    """The fields that hold the text. Each field becomes a dataset of its own. A dot selects a
    nested field, as in meta.title. Default: text."""
    json_key: str | Sequence[str] | None
    """The fields that hold the text. Each field becomes a dataset of its own. A dot selects a
    nested field, as in meta.title. Default: text."""
    append_eod: bool | None
    """Ends each document with the end-of-document (EOD) token."""
    prepend_bos: bool | None
    """Starts each sequence with the BOS token, unless the tokenizer already adds it."""
    on_error: Literal["stop", "skip"] | None
    """What to do with a bad record, such as invalid JSON. Skipped records are listed in a file.
    Default: stop."""
    max_record_bytes: int | None
    """Treats a larger record as a bad record. Default: 1 GiB, which is also the maximum."""
    overwrite: bool | None
    """Replaces an existing dataset that has the same prefix."""
    workers: int | None
    """The number of threads. Default: one for each core that the process may use."""
    partitions: int | None
    max_documents: int | None
    keep_sequential_samples: bool | None
    use_gigatoken: bool | None
    dataset_impl: str | None
    log_interval: object
    keep_newlines: object
    lang: object
    find_optimal_num_workers: object
    workers_to_check: object
    performance_dir: object
    chunk_size: object
    sft: bool | None
    """Reads each record as a conversation, and writes a loss mask that marks the tokens to train
    on."""
    preference: bool | None
    """Reads each record as a pair of a chosen and a rejected answer, for DPO and similar methods.
    Each pair becomes one document with two conversations."""
    chat_template: Path | None
    """The Jinja template that turns a conversation into text. Give tokenizer for the model's own
    template, or the name of another of its templates, a file, or the text of a template. Default:
    tokenizer."""
    chat_template_kwargs: object
    """Variables for the template, as a JSON object such as {"enable_thinking": false}."""
    chat_format: Literal["chatml", "llama3", "gemma", "mistral", "nemotron-h-aligned", "nemotron-nano-v2", "identity", "identity-masked"] | None
    """A built-in format to use in place of a template."""
    sft_tokenizer_prompt_format: Literal["chatml", "llama3", "gemma", "mistral", "nemotron-h-aligned", "nemotron-nano-v2", "identity", "identity-masked"] | None
    """Megatron's name for chat_format."""
    allow_dropped: Literal["reasoning", "system", "tools", "documents", "call-content"] | None
    """Accepts records of which the template or format leaves this out, and counts them in the
    summary. call-content is the text of an answer that also has tool calls. Default: such a record
    is bad."""
    distributed: bool | None
    """Shares the work among the tasks that mpirun, srun or a Slurm job array started."""
    task_index: int | None
    """This task's number, counted from 0. Use it with a launcher that distributed=True does not
    recognize."""
    task_count: int | None
    """The total number of tasks, for task_index."""
    no_merge: bool | None
    """Keeps each task's output as a separate dataset, and lists the datasets in a file that a
    training job can read."""
    merge: bool | None
    """If False: Keeps each task's output as a separate dataset, and lists the datasets in a file
    that a training job can read."""
    tokenizer_model: Path | None
    """The tokenizer: a model name on the Hugging Face Hub, a tokenizer.json or its folder, a
    SentencePiece model, a tiktoken rank file or a tekken.json."""
    tokenizer_type: str | None
    """Megatron's name for the kind of tokenizer, such as HuggingFaceTokenizer, or dcp's
    ByteTokenizer. dcp can usually tell the kind from the tokenizer's files."""
    vocab_file: Path | None
    """The vocab.json of a GPT-2 style BPE tokenizer, or the vocab.txt of a BERT tokenizer."""
    merge_file: Path | None
    """The merges.txt that belongs to vocab_file."""
    eod_token: str | None
    """The token that ends a document. Default: the tokenizer's EOS token."""
    vocab_size: int | None
    """The vocabulary size of a NullTokenizer or a TikTokenizer."""
    tokenizer_special_tokens: str | Sequence[str] | None
    """Special tokens to add to the tokenizer."""
    tokenizer_hf_no_include_special_tokens: bool | None
    """Leaves out the tokens that a Hugging Face tokenizer adds around each text, such as BOS."""
    tiktoken_pattern: str | None
    """The pattern that a TikTokenizer splits text with. For Megatron's JSON list it is v1 or v2.
    For a rank file it is a regex, or a name such as llama3, o200k or kimi. Default: v2, or the
    pattern of a known rank file."""
    tiktoken_num_special_tokens: int | None
    """The number of ids that a TikTokenizer reserves for special tokens. Default: 1000."""
    null_tokenizer_eod_id: int | None
    """The EOD id of a NullTokenizer. Default: the last id."""
    null_tokenizer_pad_id: int | None
    """The pad id of a NullTokenizer. Default: no pad id."""
    tokenizer_hf_no_use_fast: bool | None
    trust_remote_code: bool | None
    tokenizer_sentencepiece_legacy: bool | None
    no_tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    disable_tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    make_vocab_size_divisible_by: object
    padded_vocab_size: object
    no_pad_vocab_size: object
    pad_vocab_size: object
    disable_pad_vocab_size: object


class LoaderKeywords(TypedDict, total=False):
    create_attention_mask: bool | None
    """Adds Megatron's dense causal attention mask to each batch. All batches share one tensor."""
    reset_attention_mask: bool | None
    """Adds a dense causal attention mask in which attention also stops at each EOD token."""
    data_path: Blend | None
    """The datasets, each named by its path without .bin or .idx. To blend them, put a weight before
    each one: 0.7 web 0.3 code."""
    data_args_path: Path | None
    """A text file that holds the value of data_path."""
    split: str | Sequence[float] | None
    """How each dataset is divided into training, validation and test data, as three ratios.
    Default: 969,30,1."""
    train_data_path: Blend | None
    """The training datasets, written like data_path. Use it instead of data_path and split."""
    valid_data_path: Blend | None
    """The validation datasets, written like data_path."""
    test_data_path: Blend | None
    """The test datasets, written like data_path."""
    per_split_data_args_path: Path | None
    """A JSON file that lists each split's datasets under the keys train, valid and test."""
    data_file_list: Path | None
    """A list of datasets in the format of Argonne's Megatron-DeepSpeed. Each line has a weight, a
    prefix and optionally a corpus name."""
    blend_sample_in_corpus: bool | None
    """Interleaves the datasets of each corpus in data_file_list, instead of reading one after
    another."""
    shuffle_sample_in_corpus: bool | None
    """Shuffles the samples within each corpus in data_file_list."""
    shuffle_sample: bool | None
    """Shuffles the samples within each corpus in data_file_list."""
    seq_length: int | None
    """The number of tokens in a sample. A training job must give it."""
    encoder_seq_length: int | None
    """The number of tokens in a sample. A training job must give it."""
    max_seq_length_per_sample: int | None
    """Accepted only if it equals seq_length."""
    seed: int | None
    """The seed for shuffling documents and samples. Default: 1234."""
    sft: bool | None
    """Reads chat data that was made with dcp-preprocess --sft. Each conversation is one sample,
    with its stored loss mask. If the blend also has plain text, each of its documents is one
    sample."""
    preference: bool | None
    """Reads pairs that were made with dcp-preprocess --preference. A pair fills two neighbouring
    rows of one micro-batch, with the chosen answer first."""
    use_varlen_dataset: bool | None
    """Makes each document one sample. By default, documents are concatenated and cut into equal
    samples."""
    overflow: Literal["error", "truncate", "drop", "split"] | None
    """What to do with a document that is longer than seq_length, if each document is one sample.
    Default: error."""
    mid_level_dataset_surplus: float | None
    """The fraction of extra samples to index in each dataset of a blend, so that no dataset runs
    out. If it is too small, the error gives the value that is needed. Default: 0.005."""
    global_batch_size: int | None
    """The number of samples in one step, over all ranks. Default: micro_batch_size times the
    data-parallel size."""
    step_batch_size_schedule: str | None
    """Changes the global batch size during training. "0:768 250B:1536" starts at 768, and switches
    to 1536 after 250 billion tokens."""
    train_iters: int | None
    """The number of training steps."""
    train_samples: int | None
    """The number of training samples. Give either this or train_iters."""
    epochs: int | None
    """Trains on each sample exactly N times, instead of train_iters. Validation and testing then
    read each sample once. The last step may be smaller than the others."""
    phase_transition_iterations: int | Sequence[int] | None
    """The steps at which a new phase of training starts, such as 1000,5000. Each phase reads its
    datasets from the start, so give each phase its own seed, or go on with continue_from."""
    consumed_samples: int | None
    """Starts reading after this many samples. To resume, give a checkpoint's
    consumed_train_samples. Default: 0."""
    eval_iters: int | None
    """The number of steps in each evaluation. Default: 100."""
    eval_interval: int | None
    """The number of training steps between evaluations. Default: a single evaluation."""
    eval_global_batch_size: int | None
    """The global batch size during evaluation. Default: global_batch_size."""
    eval_micro_batch_size: int | None
    """The micro-batch size during evaluation. Default: micro_batch_size."""
    start_eval_at_iter: int | None
    """Counts no evaluations before this training step."""
    skip_train: bool | None
    """Says that the job only evaluates, so it needs validation samples for a single evaluation."""
    full_validation: bool | None
    """Validates on every validation sample exactly once. The validation datasets cannot have
    weights."""
    multiple_validation_sets: bool | None
    """Keeps each dataset of valid_data_path as a separate validation set, instead of blending
    them."""
    validation_set: int | None
    """The validation set to read with multiple_validation_sets=True, counted from 0. Default: 0."""
    keep_last_partial_validation_sequence: bool | None
    """Pads the last validation sample if it is too short, instead of dropping it."""
    micro_batch_size: int | None
    """The number of samples in one micro-batch. Default: 1."""
    pad_to_multiple_of: int | None
    """Pads the rows of variable-length samples only to the longest one in their micro-batch,
    rounded up to a multiple of N. Default: rows of seq_length tokens."""
    whole_rows: bool | None
    """Gives every context-parallel rank whole samples. Use it if your framework slices them
    itself."""
    all_fields: bool | None
    """Gives every pipeline stage all fields of a batch. By default a stage gets only the fields it
    needs."""
    mtp_num_layers: int | None
    """The number of multi-token prediction layers. A number above 0 turns on all_fields=True.
    Default: 0."""
    dataloader_inter_document_masking: bool | None
    """Adds cu_seqlens, so that attention stays within each document, and restarts position ids at
    each document."""
    reset_position_ids: bool | None
    """Restarts position ids after each EOD token."""
    eod_mask_loss: bool | None
    """Sets the loss mask to 0 where the input token is EOD."""
    allow_ambiguous_pad_tokens: bool | None
    """Masks the tokenizer's pad id out of the loss even if that id is also the EOS or EOD id."""
    num_workers: int | None
    """The number of threads that prefetch batches. More start while reads wait for storage. The
    batches are the same for any number. Default: 2."""
    prefetch_batches: int | None
    """The number of micro-batches to prefetch. For variable-length samples it counts steps.
    Default: at least one step."""
    no_mmap_bin_files: bool | None
    """Reads the .bin files with pread, instead of mapping them into memory."""
    mmap_bin_files: bool | None
    """If False: Reads the .bin files with pread, instead of mapping them into memory."""
    log_all_ranks: bool | None
    """Logs on every rank. By default only rank 0 logs."""
    continue_from: Path | Mapping[str, int | str] | None
    """Goes on from a loader's state. If the datasets, the weights, the lengths or the batch size
    have changed, each dataset goes on from where it stopped."""
    epoch_by_epoch: bool | None
    """Trains on all of a dataset before any of it comes again. By default, several epochs are
    shuffled together, as in Megatron."""
    skip_steps: int | str | Sequence[int | str | range] | None
    """Leaves out these training steps, such as 120 or 120-135, counted from 0. No other sample
    moves."""
    mask_documents: Path | Sequence[Mapping[str, object]] | None
    """Sets the loss mask to 0 on the documents in a JSONL file, whose lines have the keys dataset
    and document. No sample moves."""
    data_parallel_size: int | None
    """The number of data-parallel replicas, which read different samples. Default: 1."""
    context_parallel_size: int | None
    """The number of ranks that each read a slice of the same samples. Default: 1."""
    tensor_model_parallel_size: int | None
    """The number of tensor-parallel ranks, which all read the same batches. Default: 1."""
    pipeline_model_parallel_size: int | None
    """The number of pipeline stages. Default: 1."""
    expert_model_parallel_size: int | None
    """The number of expert-parallel ranks. It never changes the data. Default: 1."""
    tensor_parallel_num_weight_shards: int | None
    """The number of shards of each weight. With 8 shards and a tensor-parallel size of 2, four
    tensor-parallel groups share the weights and read different samples. Default:
    tensor_model_parallel_size."""
    tensor_parallel_num_sequence_shards: int | None
    """Makes some of the groups that share weights read slices of the same samples. With
    sequence_parallel=True, the number also counts the tensor-parallel ranks."""
    use_tp_pp_dp_mapping: bool | None
    """Numbers the ranks in the order tp, cp, pp, dp, with tp changing fastest. The default order is
    tp, cp, dp, pp."""
    train_config: Path | None
    """A torchtitan job's TOML file. It supplies the parallel sizes, the sequence length, the batch
    sizes and the number of steps, unless you give them as options."""
    world_size: int | None
    """The total number of ranks. dcp divides it by the other parallel sizes to get
    data_parallel_size."""
    prepare_cache_world_size: int | None
    """The total number of ranks. dcp divides it by the other parallel sizes to get
    data_parallel_size."""
    inprocess_restart: bool | None
    """Says that the job uses Megatron's in-process restart."""
    inprocess_active_world_size: int | None
    """The number of ranks that are not spares. With inprocess_restart=True it replaces
    world_size."""
    sequence_packing_scheduler: Literal["dp_balanced", "best_fit", "default_dynamic_cp"] | None
    """Packs several variable-length samples into each micro-batch. dp_balanced is Megatron's
    scheduler, best_fit fills the packs more tightly, and default_dynamic_cp also chooses a
    context-parallel size for each pack."""
    dynamic_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    hybrid_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    max_seqlen_per_dp_cp_rank: int | None
    """The maximum number of tokens on one rank in one micro-batch, including padding. Default: just
    enough for a sample of seq_length tokens."""
    min_dynamic_context_parallel_size: int | None
    """The smallest context-parallel size that default_dynamic_cp may choose. Default: 1."""
    dynamic_group_sizes: int | Sequence[int] | None
    """The context-parallel sizes that default_dynamic_cp may choose, such as 1,2,4. It may always
    choose all ranks together."""
    microbatch_group_size_per_virtual_pipeline_stage: int | None
    """Makes the number of micro-batches in each step a multiple of N. Default: the
    pipeline-parallel size if there are virtual stages, otherwise 1."""
    num_virtual_stages_per_pipeline_rank: int | None
    """The number of model chunks on each pipeline stage. A number above 1 means the interleaved
    schedule. Default: 1."""
    planned_pipeline_stages: int | None
    """The number of pipeline stages for which default_dynamic_cp sizes and orders the
    micro-batches. With 1, it ignores the pipeline. Default: the pipeline-parallel size."""
    sequence_parallel: bool | None
    """Pads samples further, so that the tensor-parallel ranks can split them evenly."""
    varlen_sbhd_validation: bool | None
    """Turns packing off, so that each sample is a padded row of its own."""
    num_layers_per_virtual_pipeline_stage: int | None
    """A number above 0 tells dcp that the pipeline has virtual stages. Default: 0."""
    pipeline_model_parallel_layout: str | None
    """dcp does not parse the layout, so a job that packs must also give
    microbatch_group_size_per_virtual_pipeline_stage."""
    hybrid_layer_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    hybrid_override_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    pad_packed_seq_alignment: int | Literal["max"] | None
    """Pads each rank's part of a pack to a multiple of N tokens. The value max pads it to
    max_seqlen_per_dp_cp_rank."""
    fp8_recipe: str | None
    """The recipe mxfp8 pads each rank's part of a pack to a multiple of 32 tokens, if fp8_format is
    given."""
    fp8_format: str | None
    """Any value turns on fp8_recipe."""
    cuda_graph_thd_max_packed_sequences: int | None
    """Gives every pack N + 1 offsets for CUDA graphs, by limiting it to N sequences. A padding
    sequence counts as one of them. It needs the scheduler dp_balanced."""
    fixed_shape_sequences: int | None
    """Pads every batch that has cu_seqlens to the same shape for CUDA graphs, with room for N
    samples. It works with any scheduler."""
    linear_cp_layout: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    cp_partition_mode: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    attention_cp_layout: Literal["zigzag", "contiguous"] | None
    """Has no effect on the batches, because it acts inside the model."""
    model_config: Path | None
    """The model's Hugging Face config.json, or its folder."""
    num_layers: int | None
    """The number of transformer layers."""
    hidden_size: int | None
    """The model's hidden size."""
    num_attention_heads: int | None
    """The number of query heads."""
    num_query_groups: int | None
    """The number of key and value heads. Default: num_attention_heads."""
    kv_channels: int | None
    """The size of one attention head. Default: hidden_size divided by num_attention_heads."""
    ffn_hidden_size: int | None
    """The hidden size of the feed-forward block. Default: 4 times hidden_size, or 8/3 times with
    swiglu=True."""
    moe_router_topk: int | None
    """The number of experts that each token is routed to. Default: a dense model."""
    moe_ffn_hidden_size: int | None
    """The hidden size of one expert. Default: ffn_hidden_size."""
    moe_shared_expert_intermediate_size: int | None
    """The hidden size of the shared expert. Default: no shared expert."""
    swiglu: bool | None
    """Says that the feed-forward block is gated, so it has three matrices."""
    full_attention_layers: int | None
    """The number of layers whose attention spans the whole sample. The other layers' time is linear
    in the length. Default: all layers."""
    gpus_per_node: int | None
    """The number of GPUs in one node. Default: 8."""
    attention_break_even: float | None
    """The sample length at which attention takes as long as the matrix multiplications. Default:
    53000."""
    ring_cost_in_node: float | None
    """The time to receive one token's keys and values from a GPU in the same node, relative to one
    token's matrix multiplications. Default: 0.016."""
    ring_cost_across_nodes: float | None
    """The time to receive one token's keys and values in a group that spans nodes, relative to one
    token's matrix multiplications. Default: 0.12."""
    microbatch_overhead: float | None
    """The fixed time that each micro-batch takes, relative to one token's matrix multiplications.
    Default: 64."""
    data_cache_path: Path | None
    """The folder that holds the shuffle and blend indices. Default:
    PREFIX/cache/GPTDataset_indices."""
    megatron_version: str | None
    """The job's release of megatron-core: 0.19, 0.20, 0.21 or main. Releases name their cache files
    differently. Without this option, the files get every release's names."""
    per_dataset_sequences_path: Path | None
    """Megatron's JSON file with the number of sequences in each dataset. dcp-prepare-cache writes
    it, and a loader checks it."""
    dataloader_fast_cache_load: bool | None
    """Makes a loader fail at once if the cache is not ready, instead of building it."""
    workers: int | None
    """The number of threads that build the cache, or that search the datasets. Default: one for
    each core that the process may use."""
    memory_budget: int | str | None
    """Limits the memory of the indices that are built at the same time, for example to 16GB.
    Default: half of the memory."""
    object_storage_cache_path: Path | None
    """The local folder that holds the .idx files of datasets in object storage. Such datasets need
    it."""
    object_storage_cache_size: int | str | None
    """Keeps up to this much of the tokens that were fetched from object storage in that folder too,
    for example 500GB. Later epochs and the node's other ranks then read them from there. Default:
    no tokens are kept."""
    chat_template: str | None
    """Changes only the names of Megatron's cache files."""
    use_gigatoken: bool | None
    """Changes only the names of Megatron's cache files."""
    tokenizer_model: Path | None
    """The tokenizer: a model name on the Hugging Face Hub, a tokenizer.json or its folder, a
    SentencePiece model, a tiktoken rank file or a tekken.json."""
    tokenizer_type: str | None
    """Megatron's name for the kind of tokenizer, such as HuggingFaceTokenizer, or dcp's
    ByteTokenizer. dcp can usually tell the kind from the tokenizer's files."""
    vocab_file: Path | None
    """The vocab.json of a GPT-2 style BPE tokenizer, or the vocab.txt of a BERT tokenizer."""
    merge_file: Path | None
    """The merges.txt that belongs to vocab_file."""
    eod_token: str | None
    """The token that ends a document. Default: the tokenizer's EOS token."""
    vocab_size: int | None
    """The vocabulary size of a NullTokenizer or a TikTokenizer."""
    tokenizer_special_tokens: str | Sequence[str] | None
    """Special tokens to add to the tokenizer."""
    tokenizer_hf_no_include_special_tokens: bool | None
    """Leaves out the tokens that a Hugging Face tokenizer adds around each text, such as BOS."""
    tiktoken_pattern: str | None
    """The pattern that a TikTokenizer splits text with. For Megatron's JSON list it is v1 or v2.
    For a rank file it is a regex, or a name such as llama3, o200k or kimi. Default: v2, or the
    pattern of a known rank file."""
    tiktoken_num_special_tokens: int | None
    """The number of ids that a TikTokenizer reserves for special tokens. Default: 1000."""
    null_tokenizer_eod_id: int | None
    """The EOD id of a NullTokenizer. Default: the last id."""
    null_tokenizer_pad_id: int | None
    """The pad id of a NullTokenizer. Default: no pad id."""
    tokenizer_hf_no_use_fast: bool | None
    trust_remote_code: bool | None
    tokenizer_sentencepiece_legacy: bool | None
    no_tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    disable_tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    make_vocab_size_divisible_by: object
    padded_vocab_size: object
    no_pad_vocab_size: object
    pad_vocab_size: object
    disable_pad_vocab_size: object
    num_dataset_builder_threads: object
    dataloader_defer_npy_index_mmap: object
    no_create_attention_mask_in_dataloader: object
    create_attention_mask_in_dataloader: object
    validation_set_names: object
    sft_tokenizer_prompt_format: object
    max_position_embeddings: object
    calculate_per_token_loss: object
    dataloader_type: str | None


class RerouterKeywords(TypedDict, total=False):
    whole_rows: bool | None
    """Gives every context-parallel rank whole samples. Use it if your framework slices them
    itself."""
    context_parallel_size: int | None
    """The number of ranks that each read a slice of the same samples. Default: 1."""
    tensor_model_parallel_size: int | None
    """The number of tensor-parallel ranks, which all read the same batches. Default: 1."""
    pipeline_model_parallel_size: int | None
    """The number of pipeline stages. Default: 1."""
    sequence_packing_scheduler: Literal["dp_balanced", "best_fit", "default_dynamic_cp"] | None
    """Packs several variable-length samples into each micro-batch. dp_balanced is Megatron's
    scheduler, best_fit fills the packs more tightly, and default_dynamic_cp also chooses a
    context-parallel size for each pack."""
    dynamic_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    hybrid_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    min_dynamic_context_parallel_size: int | None
    """The smallest context-parallel size that default_dynamic_cp may choose. Default: 1."""
    dynamic_group_sizes: int | Sequence[int] | None
    """The context-parallel sizes that default_dynamic_cp may choose, such as 1,2,4. It may always
    choose all ranks together."""
    microbatch_group_size_per_virtual_pipeline_stage: int | None
    """Makes the number of micro-batches in each step a multiple of N. Default: the
    pipeline-parallel size if there are virtual stages, otherwise 1."""
    num_virtual_stages_per_pipeline_rank: int | None
    """The number of model chunks on each pipeline stage. A number above 1 means the interleaved
    schedule. Default: 1."""
    planned_pipeline_stages: int | None
    """The number of pipeline stages for which default_dynamic_cp sizes and orders the
    micro-batches. With 1, it ignores the pipeline. Default: the pipeline-parallel size."""
    sequence_parallel: bool | None
    """Pads samples further, so that the tensor-parallel ranks can split them evenly."""
    varlen_sbhd_validation: bool | None
    """Turns packing off, so that each sample is a padded row of its own."""
    num_layers_per_virtual_pipeline_stage: int | None
    """A number above 0 tells dcp that the pipeline has virtual stages. Default: 0."""
    pipeline_model_parallel_layout: str | None
    """dcp does not parse the layout, so a job that packs must also give
    microbatch_group_size_per_virtual_pipeline_stage."""
    hybrid_layer_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    hybrid_override_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    pad_packed_seq_alignment: int | Literal["max"] | None
    """Pads each rank's part of a pack to a multiple of N tokens. The value max pads it to
    max_seqlen_per_dp_cp_rank."""
    fp8_recipe: str | None
    """The recipe mxfp8 pads each rank's part of a pack to a multiple of 32 tokens, if fp8_format is
    given."""
    fp8_format: str | None
    """Any value turns on fp8_recipe."""
    cuda_graph_thd_max_packed_sequences: int | None
    """Gives every pack N + 1 offsets for CUDA graphs, by limiting it to N sequences. A padding
    sequence counts as one of them. It needs the scheduler dp_balanced."""
    fixed_shape_sequences: int | None
    """Pads every batch that has cu_seqlens to the same shape for CUDA graphs, with room for N
    samples. It works with any scheduler."""
    linear_cp_layout: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    cp_partition_mode: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    attention_cp_layout: Literal["zigzag", "contiguous"] | None
    """Has no effect on the batches, because it acts inside the model."""
    model_config: Path | None
    """The model's Hugging Face config.json, or its folder."""
    num_layers: int | None
    """The number of transformer layers."""
    hidden_size: int | None
    """The model's hidden size."""
    num_attention_heads: int | None
    """The number of query heads."""
    num_query_groups: int | None
    """The number of key and value heads. Default: num_attention_heads."""
    kv_channels: int | None
    """The size of one attention head. Default: hidden_size divided by num_attention_heads."""
    ffn_hidden_size: int | None
    """The hidden size of the feed-forward block. Default: 4 times hidden_size, or 8/3 times with
    swiglu=True."""
    moe_router_topk: int | None
    """The number of experts that each token is routed to. Default: a dense model."""
    moe_ffn_hidden_size: int | None
    """The hidden size of one expert. Default: ffn_hidden_size."""
    moe_shared_expert_intermediate_size: int | None
    """The hidden size of the shared expert. Default: no shared expert."""
    swiglu: bool | None
    """Says that the feed-forward block is gated, so it has three matrices."""
    full_attention_layers: int | None
    """The number of layers whose attention spans the whole sample. The other layers' time is linear
    in the length. Default: all layers."""
    gpus_per_node: int | None
    """The number of GPUs in one node. Default: 8."""
    attention_break_even: float | None
    """The sample length at which attention takes as long as the matrix multiplications. Default:
    53000."""
    ring_cost_in_node: float | None
    """The time to receive one token's keys and values from a GPU in the same node, relative to one
    token's matrix multiplications. Default: 0.016."""
    ring_cost_across_nodes: float | None
    """The time to receive one token's keys and values in a group that spans nodes, relative to one
    token's matrix multiplications. Default: 0.12."""
    microbatch_overhead: float | None
    """The fixed time that each micro-batch takes, relative to one token's matrix multiplications.
    Default: 64."""


class PlanKeywords(TypedDict, total=False):
    data_parallel_size: int | None
    """The number of data-parallel replicas, which read different samples. Default: 1."""
    context_parallel_size: int | None
    """The number of ranks that each read a slice of the same samples. Default: 1."""
    tensor_model_parallel_size: int | None
    """The number of tensor-parallel ranks, which all read the same batches. Default: 1."""
    pipeline_model_parallel_size: int | None
    """The number of pipeline stages. Default: 1."""
    sequence_packing_scheduler: Literal["dp_balanced", "best_fit", "default_dynamic_cp"] | None
    """Packs several variable-length samples into each micro-batch. dp_balanced is Megatron's
    scheduler, best_fit fills the packs more tightly, and default_dynamic_cp also chooses a
    context-parallel size for each pack."""
    dynamic_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    hybrid_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    min_dynamic_context_parallel_size: int | None
    """The smallest context-parallel size that default_dynamic_cp may choose. Default: 1."""
    dynamic_group_sizes: int | Sequence[int] | None
    """The context-parallel sizes that default_dynamic_cp may choose, such as 1,2,4. It may always
    choose all ranks together."""
    microbatch_group_size_per_virtual_pipeline_stage: int | None
    """Makes the number of micro-batches in each step a multiple of N. Default: the
    pipeline-parallel size if there are virtual stages, otherwise 1."""
    num_virtual_stages_per_pipeline_rank: int | None
    """The number of model chunks on each pipeline stage. A number above 1 means the interleaved
    schedule. Default: 1."""
    planned_pipeline_stages: int | None
    """The number of pipeline stages for which default_dynamic_cp sizes and orders the
    micro-batches. With 1, it ignores the pipeline. Default: the pipeline-parallel size."""
    sequence_parallel: bool | None
    """Pads samples further, so that the tensor-parallel ranks can split them evenly."""
    num_layers_per_virtual_pipeline_stage: int | None
    """A number above 0 tells dcp that the pipeline has virtual stages. Default: 0."""
    pipeline_model_parallel_layout: str | None
    """dcp does not parse the layout, so a job that packs must also give
    microbatch_group_size_per_virtual_pipeline_stage."""
    hybrid_layer_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    hybrid_override_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    pad_packed_seq_alignment: int | Literal["max"] | None
    """Pads each rank's part of a pack to a multiple of N tokens. The value max pads it to
    max_seqlen_per_dp_cp_rank."""
    fp8_recipe: str | None
    """The recipe mxfp8 pads each rank's part of a pack to a multiple of 32 tokens, if fp8_format is
    given."""
    fp8_format: str | None
    """Any value turns on fp8_recipe."""
    cuda_graph_thd_max_packed_sequences: int | None
    """Gives every pack N + 1 offsets for CUDA graphs, by limiting it to N sequences. A padding
    sequence counts as one of them. It needs the scheduler dp_balanced."""
    fixed_shape_sequences: int | None
    """Pads every batch that has cu_seqlens to the same shape for CUDA graphs, with room for N
    samples. It works with any scheduler."""
    linear_cp_layout: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    cp_partition_mode: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    attention_cp_layout: Literal["zigzag", "contiguous"] | None
    """Has no effect on the batches, because it acts inside the model."""
    model_config: Path | None
    """The model's Hugging Face config.json, or its folder."""
    num_layers: int | None
    """The number of transformer layers."""
    hidden_size: int | None
    """The model's hidden size."""
    num_attention_heads: int | None
    """The number of query heads."""
    num_query_groups: int | None
    """The number of key and value heads. Default: num_attention_heads."""
    kv_channels: int | None
    """The size of one attention head. Default: hidden_size divided by num_attention_heads."""
    ffn_hidden_size: int | None
    """The hidden size of the feed-forward block. Default: 4 times hidden_size, or 8/3 times with
    swiglu=True."""
    moe_router_topk: int | None
    """The number of experts that each token is routed to. Default: a dense model."""
    moe_ffn_hidden_size: int | None
    """The hidden size of one expert. Default: ffn_hidden_size."""
    moe_shared_expert_intermediate_size: int | None
    """The hidden size of the shared expert. Default: no shared expert."""
    swiglu: bool | None
    """Says that the feed-forward block is gated, so it has three matrices."""
    full_attention_layers: int | None
    """The number of layers whose attention spans the whole sample. The other layers' time is linear
    in the length. Default: all layers."""
    gpus_per_node: int | None
    """The number of GPUs in one node. Default: 8."""
    attention_break_even: float | None
    """The sample length at which attention takes as long as the matrix multiplications. Default:
    53000."""
    ring_cost_in_node: float | None
    """The time to receive one token's keys and values from a GPU in the same node, relative to one
    token's matrix multiplications. Default: 0.016."""
    ring_cost_across_nodes: float | None
    """The time to receive one token's keys and values in a group that spans nodes, relative to one
    token's matrix multiplications. Default: 0.12."""
    microbatch_overhead: float | None
    """The fixed time that each micro-batch takes, relative to one token's matrix multiplications.
    Default: 64."""


class FindKeywords(TypedDict, total=False):
    queries: Path | None
    """Finds all the texts of a file in one pass, and counts the hits of each. The file is JSONL or
    Parquet, or a .txt file with a text on each line."""
    json_keys: str | Sequence[str] | None
    """The fields of queries that hold the texts. Each element of a list is a query of its own.
    Default: text."""
    json_key: str | Sequence[str] | None
    """The fields of queries that hold the texts. Each element of a list is a query of its own.
    Default: text."""
    words: int | None
    """Finds every run of at least N consecutive words of a query, so that a partial copy is a hit
    too. Default: whole queries."""
    normalize: bool | None
    """Finds each query as the tokenizer would store it, for example in lower case for an uncased
    tokenizer."""
    count: bool | None
    """Gives the number of hits of each query, instead of the hits."""
    context: int | None
    """The number of bytes of text to show on each side of a hit. Default: 40."""
    subset: Literal["train", "valid", "test"] | None
    """The split whose steps are listed. Default: train."""
    data_path: Blend | None
    """The datasets, each named by its path without .bin or .idx. To blend them, put a weight before
    each one: 0.7 web 0.3 code."""
    data_args_path: Path | None
    """A text file that holds the value of data_path."""
    split: str | Sequence[float] | None
    """How each dataset is divided into training, validation and test data, as three ratios.
    Default: 969,30,1."""
    train_data_path: Blend | None
    """The training datasets, written like data_path. Use it instead of data_path and split."""
    valid_data_path: Blend | None
    """The validation datasets, written like data_path."""
    test_data_path: Blend | None
    """The test datasets, written like data_path."""
    per_split_data_args_path: Path | None
    """A JSON file that lists each split's datasets under the keys train, valid and test."""
    data_file_list: Path | None
    """A list of datasets in the format of Argonne's Megatron-DeepSpeed. Each line has a weight, a
    prefix and optionally a corpus name."""
    blend_sample_in_corpus: bool | None
    """Interleaves the datasets of each corpus in data_file_list, instead of reading one after
    another."""
    shuffle_sample_in_corpus: bool | None
    """Shuffles the samples within each corpus in data_file_list."""
    shuffle_sample: bool | None
    """Shuffles the samples within each corpus in data_file_list."""
    seq_length: int | None
    """The number of tokens in a sample. A training job must give it."""
    encoder_seq_length: int | None
    """The number of tokens in a sample. A training job must give it."""
    max_seq_length_per_sample: int | None
    """Accepted only if it equals seq_length."""
    seed: int | None
    """The seed for shuffling documents and samples. Default: 1234."""
    sft: bool | None
    """Reads chat data that was made with dcp-preprocess --sft. Each conversation is one sample,
    with its stored loss mask. If the blend also has plain text, each of its documents is one
    sample."""
    preference: bool | None
    """Reads pairs that were made with dcp-preprocess --preference. A pair fills two neighbouring
    rows of one micro-batch, with the chosen answer first."""
    use_varlen_dataset: bool | None
    """Makes each document one sample. By default, documents are concatenated and cut into equal
    samples."""
    overflow: Literal["error", "truncate", "drop", "split"] | None
    """What to do with a document that is longer than seq_length, if each document is one sample.
    Default: error."""
    mid_level_dataset_surplus: float | None
    """The fraction of extra samples to index in each dataset of a blend, so that no dataset runs
    out. If it is too small, the error gives the value that is needed. Default: 0.005."""
    global_batch_size: int | None
    """The number of samples in one step, over all ranks. Default: micro_batch_size times the
    data-parallel size."""
    step_batch_size_schedule: str | None
    """Changes the global batch size during training. "0:768 250B:1536" starts at 768, and switches
    to 1536 after 250 billion tokens."""
    train_iters: int | None
    """The number of training steps."""
    train_samples: int | None
    """The number of training samples. Give either this or train_iters."""
    epochs: int | None
    """Trains on each sample exactly N times, instead of train_iters. Validation and testing then
    read each sample once. The last step may be smaller than the others."""
    phase_transition_iterations: int | Sequence[int] | None
    """The steps at which a new phase of training starts, such as 1000,5000. Each phase reads its
    datasets from the start, so give each phase its own seed, or go on with continue_from."""
    consumed_samples: int | None
    """Starts reading after this many samples. To resume, give a checkpoint's
    consumed_train_samples. Default: 0."""
    eval_iters: int | None
    """The number of steps in each evaluation. Default: 100."""
    eval_interval: int | None
    """The number of training steps between evaluations. Default: a single evaluation."""
    eval_global_batch_size: int | None
    """The global batch size during evaluation. Default: global_batch_size."""
    eval_micro_batch_size: int | None
    """The micro-batch size during evaluation. Default: micro_batch_size."""
    start_eval_at_iter: int | None
    """Counts no evaluations before this training step."""
    skip_train: bool | None
    """Says that the job only evaluates, so it needs validation samples for a single evaluation."""
    full_validation: bool | None
    """Validates on every validation sample exactly once. The validation datasets cannot have
    weights."""
    multiple_validation_sets: bool | None
    """Keeps each dataset of valid_data_path as a separate validation set, instead of blending
    them."""
    validation_set: int | None
    """The validation set to read with multiple_validation_sets=True, counted from 0. Default: 0."""
    keep_last_partial_validation_sequence: bool | None
    """Pads the last validation sample if it is too short, instead of dropping it."""
    micro_batch_size: int | None
    """The number of samples in one micro-batch. Default: 1."""
    pad_to_multiple_of: int | None
    """Pads the rows of variable-length samples only to the longest one in their micro-batch,
    rounded up to a multiple of N. Default: rows of seq_length tokens."""
    whole_rows: bool | None
    """Gives every context-parallel rank whole samples. Use it if your framework slices them
    itself."""
    all_fields: bool | None
    """Gives every pipeline stage all fields of a batch. By default a stage gets only the fields it
    needs."""
    mtp_num_layers: int | None
    """The number of multi-token prediction layers. A number above 0 turns on all_fields=True.
    Default: 0."""
    dataloader_inter_document_masking: bool | None
    """Adds cu_seqlens, so that attention stays within each document, and restarts position ids at
    each document."""
    reset_position_ids: bool | None
    """Restarts position ids after each EOD token."""
    eod_mask_loss: bool | None
    """Sets the loss mask to 0 where the input token is EOD."""
    allow_ambiguous_pad_tokens: bool | None
    """Masks the tokenizer's pad id out of the loss even if that id is also the EOS or EOD id."""
    num_workers: int | None
    """The number of threads that prefetch batches. More start while reads wait for storage. The
    batches are the same for any number. Default: 2."""
    prefetch_batches: int | None
    """The number of micro-batches to prefetch. For variable-length samples it counts steps.
    Default: at least one step."""
    no_mmap_bin_files: bool | None
    """Reads the .bin files with pread, instead of mapping them into memory."""
    mmap_bin_files: bool | None
    """If False: Reads the .bin files with pread, instead of mapping them into memory."""
    log_all_ranks: bool | None
    """Logs on every rank. By default only rank 0 logs."""
    continue_from: Path | Mapping[str, int | str] | None
    """Goes on from a loader's state. If the datasets, the weights, the lengths or the batch size
    have changed, each dataset goes on from where it stopped."""
    epoch_by_epoch: bool | None
    """Trains on all of a dataset before any of it comes again. By default, several epochs are
    shuffled together, as in Megatron."""
    skip_steps: int | str | Sequence[int | str | range] | None
    """Leaves out these training steps, such as 120 or 120-135, counted from 0. No other sample
    moves."""
    mask_documents: Path | Sequence[Mapping[str, object]] | None
    """Sets the loss mask to 0 on the documents in a JSONL file, whose lines have the keys dataset
    and document. No sample moves."""
    data_parallel_size: int | None
    """The number of data-parallel replicas, which read different samples. Default: 1."""
    context_parallel_size: int | None
    """The number of ranks that each read a slice of the same samples. Default: 1."""
    tensor_model_parallel_size: int | None
    """The number of tensor-parallel ranks, which all read the same batches. Default: 1."""
    pipeline_model_parallel_size: int | None
    """The number of pipeline stages. Default: 1."""
    expert_model_parallel_size: int | None
    """The number of expert-parallel ranks. It never changes the data. Default: 1."""
    tensor_parallel_num_weight_shards: int | None
    """The number of shards of each weight. With 8 shards and a tensor-parallel size of 2, four
    tensor-parallel groups share the weights and read different samples. Default:
    tensor_model_parallel_size."""
    tensor_parallel_num_sequence_shards: int | None
    """Makes some of the groups that share weights read slices of the same samples. With
    sequence_parallel=True, the number also counts the tensor-parallel ranks."""
    use_tp_pp_dp_mapping: bool | None
    """Numbers the ranks in the order tp, cp, pp, dp, with tp changing fastest. The default order is
    tp, cp, dp, pp."""
    train_config: Path | None
    """A torchtitan job's TOML file. It supplies the parallel sizes, the sequence length, the batch
    sizes and the number of steps, unless you give them as options."""
    world_size: int | None
    """The total number of ranks. dcp divides it by the other parallel sizes to get
    data_parallel_size."""
    prepare_cache_world_size: int | None
    """The total number of ranks. dcp divides it by the other parallel sizes to get
    data_parallel_size."""
    inprocess_restart: bool | None
    """Says that the job uses Megatron's in-process restart."""
    inprocess_active_world_size: int | None
    """The number of ranks that are not spares. With inprocess_restart=True it replaces
    world_size."""
    sequence_packing_scheduler: Literal["dp_balanced", "best_fit", "default_dynamic_cp"] | None
    """Packs several variable-length samples into each micro-batch. dp_balanced is Megatron's
    scheduler, best_fit fills the packs more tightly, and default_dynamic_cp also chooses a
    context-parallel size for each pack."""
    dynamic_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    hybrid_context_parallel: bool | None
    """Selects the scheduler default_dynamic_cp."""
    max_seqlen_per_dp_cp_rank: int | None
    """The maximum number of tokens on one rank in one micro-batch, including padding. Default: just
    enough for a sample of seq_length tokens."""
    min_dynamic_context_parallel_size: int | None
    """The smallest context-parallel size that default_dynamic_cp may choose. Default: 1."""
    dynamic_group_sizes: int | Sequence[int] | None
    """The context-parallel sizes that default_dynamic_cp may choose, such as 1,2,4. It may always
    choose all ranks together."""
    microbatch_group_size_per_virtual_pipeline_stage: int | None
    """Makes the number of micro-batches in each step a multiple of N. Default: the
    pipeline-parallel size if there are virtual stages, otherwise 1."""
    num_virtual_stages_per_pipeline_rank: int | None
    """The number of model chunks on each pipeline stage. A number above 1 means the interleaved
    schedule. Default: 1."""
    planned_pipeline_stages: int | None
    """The number of pipeline stages for which default_dynamic_cp sizes and orders the
    micro-batches. With 1, it ignores the pipeline. Default: the pipeline-parallel size."""
    sequence_parallel: bool | None
    """Pads samples further, so that the tensor-parallel ranks can split them evenly."""
    varlen_sbhd_validation: bool | None
    """Turns packing off, so that each sample is a padded row of its own."""
    num_layers_per_virtual_pipeline_stage: int | None
    """A number above 0 tells dcp that the pipeline has virtual stages. Default: 0."""
    pipeline_model_parallel_layout: str | None
    """dcp does not parse the layout, so a job that packs must also give
    microbatch_group_size_per_virtual_pipeline_stage."""
    hybrid_layer_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    hybrid_override_pattern: str | None
    """A hybrid model's layers. dcp reads from it whether there are virtual stages or multi-token
    prediction, and gives its layers to the cost model."""
    pad_packed_seq_alignment: int | Literal["max"] | None
    """Pads each rank's part of a pack to a multiple of N tokens. The value max pads it to
    max_seqlen_per_dp_cp_rank."""
    fp8_recipe: str | None
    """The recipe mxfp8 pads each rank's part of a pack to a multiple of 32 tokens, if fp8_format is
    given."""
    fp8_format: str | None
    """Any value turns on fp8_recipe."""
    cuda_graph_thd_max_packed_sequences: int | None
    """Gives every pack N + 1 offsets for CUDA graphs, by limiting it to N sequences. A padding
    sequence counts as one of them. It needs the scheduler dp_balanced."""
    fixed_shape_sequences: int | None
    """Pads every batch that has cu_seqlens to the same shape for CUDA graphs, with room for N
    samples. It works with any scheduler."""
    linear_cp_layout: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    cp_partition_mode: Literal["zigzag", "contiguous"] | None
    """How context-parallel ranks divide a batch. With zigzag a rank gets an early and a late part
    of each sample, and with contiguous it gets one part of the whole row or pack. Default:
    zigzag."""
    attention_cp_layout: Literal["zigzag", "contiguous"] | None
    """Has no effect on the batches, because it acts inside the model."""
    model_config: Path | None
    """The model's Hugging Face config.json, or its folder."""
    num_layers: int | None
    """The number of transformer layers."""
    hidden_size: int | None
    """The model's hidden size."""
    num_attention_heads: int | None
    """The number of query heads."""
    num_query_groups: int | None
    """The number of key and value heads. Default: num_attention_heads."""
    kv_channels: int | None
    """The size of one attention head. Default: hidden_size divided by num_attention_heads."""
    ffn_hidden_size: int | None
    """The hidden size of the feed-forward block. Default: 4 times hidden_size, or 8/3 times with
    swiglu=True."""
    moe_router_topk: int | None
    """The number of experts that each token is routed to. Default: a dense model."""
    moe_ffn_hidden_size: int | None
    """The hidden size of one expert. Default: ffn_hidden_size."""
    moe_shared_expert_intermediate_size: int | None
    """The hidden size of the shared expert. Default: no shared expert."""
    swiglu: bool | None
    """Says that the feed-forward block is gated, so it has three matrices."""
    full_attention_layers: int | None
    """The number of layers whose attention spans the whole sample. The other layers' time is linear
    in the length. Default: all layers."""
    gpus_per_node: int | None
    """The number of GPUs in one node. Default: 8."""
    attention_break_even: float | None
    """The sample length at which attention takes as long as the matrix multiplications. Default:
    53000."""
    ring_cost_in_node: float | None
    """The time to receive one token's keys and values from a GPU in the same node, relative to one
    token's matrix multiplications. Default: 0.016."""
    ring_cost_across_nodes: float | None
    """The time to receive one token's keys and values in a group that spans nodes, relative to one
    token's matrix multiplications. Default: 0.12."""
    microbatch_overhead: float | None
    """The fixed time that each micro-batch takes, relative to one token's matrix multiplications.
    Default: 64."""
    data_cache_path: Path | None
    """The folder that holds the shuffle and blend indices. Default:
    PREFIX/cache/GPTDataset_indices."""
    megatron_version: str | None
    """The job's release of megatron-core: 0.19, 0.20, 0.21 or main. Releases name their cache files
    differently. Without this option, the files get every release's names."""
    per_dataset_sequences_path: Path | None
    """Megatron's JSON file with the number of sequences in each dataset. dcp-prepare-cache writes
    it, and a loader checks it."""
    dataloader_fast_cache_load: bool | None
    """Makes a loader fail at once if the cache is not ready, instead of building it."""
    workers: int | None
    """The number of threads that build the cache, or that search the datasets. Default: one for
    each core that the process may use."""
    memory_budget: int | str | None
    """Limits the memory of the indices that are built at the same time, for example to 16GB.
    Default: half of the memory."""
    object_storage_cache_path: Path | None
    """The local folder that holds the .idx files of datasets in object storage. Such datasets need
    it."""
    object_storage_cache_size: int | str | None
    """Keeps up to this much of the tokens that were fetched from object storage in that folder too,
    for example 500GB. Later epochs and the node's other ranks then read them from there. Default:
    no tokens are kept."""
    chat_template: str | None
    """Changes only the names of Megatron's cache files."""
    use_gigatoken: bool | None
    """Changes only the names of Megatron's cache files."""
    tokenizer_model: Path | None
    """The tokenizer: a model name on the Hugging Face Hub, a tokenizer.json or its folder, a
    SentencePiece model, a tiktoken rank file or a tekken.json."""
    tokenizer_type: str | None
    """Megatron's name for the kind of tokenizer, such as HuggingFaceTokenizer, or dcp's
    ByteTokenizer. dcp can usually tell the kind from the tokenizer's files."""
    vocab_file: Path | None
    """The vocab.json of a GPT-2 style BPE tokenizer, or the vocab.txt of a BERT tokenizer."""
    merge_file: Path | None
    """The merges.txt that belongs to vocab_file."""
    eod_token: str | None
    """The token that ends a document. Default: the tokenizer's EOS token."""
    vocab_size: int | None
    """The vocabulary size of a NullTokenizer or a TikTokenizer."""
    tokenizer_special_tokens: str | Sequence[str] | None
    """Special tokens to add to the tokenizer."""
    tokenizer_hf_no_include_special_tokens: bool | None
    """Leaves out the tokens that a Hugging Face tokenizer adds around each text, such as BOS."""
    tiktoken_pattern: str | None
    """The pattern that a TikTokenizer splits text with. For Megatron's JSON list it is v1 or v2.
    For a rank file it is a regex, or a name such as llama3, o200k or kimi. Default: v2, or the
    pattern of a known rank file."""
    tiktoken_num_special_tokens: int | None
    """The number of ids that a TikTokenizer reserves for special tokens. Default: 1000."""
    null_tokenizer_eod_id: int | None
    """The EOD id of a NullTokenizer. Default: the last id."""
    null_tokenizer_pad_id: int | None
    """The pad id of a NullTokenizer. Default: no pad id."""
    tokenizer_hf_no_use_fast: bool | None
    trust_remote_code: bool | None
    tokenizer_sentencepiece_legacy: bool | None
    no_tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    disable_tokenizer_sentencepiece_ignore_extra_whitespaces: bool | None
    make_vocab_size_divisible_by: object
    padded_vocab_size: object
    no_pad_vocab_size: object
    pad_vocab_size: object
    disable_pad_vocab_size: object
    num_dataset_builder_threads: object
    dataloader_defer_npy_index_mmap: object
    no_create_attention_mask_in_dataloader: object
    create_attention_mask_in_dataloader: object
    validation_set_names: object
    sft_tokenizer_prompt_format: object
    max_position_embeddings: object
    calculate_per_token_loss: object
    reset_attention_mask: object
    dataloader_type: str | None
