"""A small training script for the wheels of megatron-core, which do not include pretrain_gpt.py.

It knows nothing of dcp, and imports the data path from where each release's own script does. With
`--record FOLDER`, each rank writes a line of JSON with the batch and the loss of each micro-batch.
"""

import functools
import json
import os
import sys
from pathlib import Path

import torch
from megatron.core import package_info, parallel_state, utils
from megatron.core.datasets import utils as dataset_utils
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig, MockGPTDataset
from megatron.core.enums import ModelType
from megatron.training import argument_utils, get_args, get_tokenizer, global_vars, pretrain
from megatron.training.arguments import parse_and_validate_args
from megatron.training.utils import get_blend_and_blend_per_split, is_first_or_last_pipeline_stage

RELEASE = (package_info.MAJOR, package_info.MINOR)
FIELDS = ("tokens", "labels", "loss_mask", "position_ids")

if RELEASE >= (0, 20):
    from megatron.core.datasets.data_schedule import get_batch_on_this_rank_for_sequence_packing
    from megatron.training.datasets.varlen_dataset import VarlenDataset
if RELEASE >= (0, 21):
    from megatron.training.datasets.providers import build_gpt_datasets


def datasets(sizes, vp_stage=None):
    if RELEASE >= (0, 21):
        return build_gpt_datasets(sizes, vp_stage)
    args = get_args()
    blend, blend_per_split = get_blend_and_blend_per_split(args)
    config = GPTDatasetConfig(
        random_seed=args.seed,
        sequence_length=args.seq_length,
        blend=blend,
        blend_per_split=blend_per_split,
        split=args.split,
        full_validation=args.full_validation,
        path_to_cache=args.data_cache_path,
        tokenizer=get_tokenizer(),
        reset_position_ids=args.reset_position_ids,
        reset_attention_mask=args.reset_attention_mask,
        eod_mask_loss=args.eod_mask_loss,
        create_attention_mask=args.create_attention_mask_in_dataloader,
        inter_document_masking=args.dataloader_inter_document_masking,
        context_parallel_size=args.context_parallel_size,
        data_parallel_size=args.data_parallel_size,
    )
    kind = MockGPTDataset if args.mock_data else GPTDataset
    if RELEASE >= (0, 20) and args.use_varlen_dataset:
        kind = VarlenDataset

    def is_built_on_rank():
        is_reader = is_packed() or is_first_or_last_pipeline_stage(vp_stage)
        return is_reader and parallel_state.get_tensor_model_parallel_rank() == 0

    return BlendedMegatronDatasetBuilder(kind, sizes, is_built_on_rank, config).build()


datasets.is_distributed = True


def is_packed():
    return RELEASE >= (0, 20) and get_args().sequence_packing_scheduler is not None


def next_rows(data_iterator):
    """The first tensor-parallel rank reads, and sends the batch to the others."""
    batch = {} if data_iterator is None else next(data_iterator)
    if parallel_state.get_tensor_model_parallel_world_size() > 1:
        message = [{key: values.tolist() for key, values in batch.items()}]
        group = parallel_state.get_tensor_model_parallel_group()
        torch.distributed.broadcast_object_list(message, group=group, group_src=0)
        batch = {key: torch.tensor(values) for key, values in message[0].items()}
    return {key: values.cuda(non_blocking=True) for key, values in batch.items()}


def next_pack(data_iterator, model):
    config = utils.get_model_config(model)
    is_dynamic = RELEASE >= (0, 21) and config.dynamic_context_parallel
    tokens, labels, loss_mask, _, position_ids, params, padding_mask = (
        get_batch_on_this_rank_for_sequence_packing(
            data_iterator,
            pg_collection=utils.get_attr_wrapped_model(model, "pg_collection"),
            config=config,
            **({"dynamic_cp": True} if is_dynamic else {}),
        )
    )
    return {
        **dict(zip(FIELDS, (tokens, labels, loss_mask, position_ids), strict=True)),
        "padding_mask": padding_mask,
        "cu_seqlens": params.cu_seqlens_q,
        "cu_seqlens_padded": params.cu_seqlens_q_padded,
    }


def record(model, batch, **more):
    line = {key: values.tolist() for key, values in batch.items() if values is not None}
    progress = global_vars.get_train_state() if RELEASE >= (0, 21) else get_args()
    # Validation counts as part of the step that it follows.
    step = progress.consumed_train_samples // get_args().global_batch_size - (not model.training)
    line |= {"is_training": model.training, "step": step, **more}
    with Path(get_args().record, f"{torch.distributed.get_rank()}.jsonl").open("a") as file:
        print(json.dumps(line), file=file)


def forward_step(data_iterator, model):
    batch = next_pack(data_iterator, model) if is_packed() else next_rows(data_iterator)
    # Attention between a pack's samples needs TransformerEngine, so here a pack is one causal row.
    output = model(
        batch.get("tokens"),
        batch.get("position_ids"),
        batch.get("attention_mask"),
        labels=batch.get("labels"),
    )
    if not parallel_state.is_pipeline_last_stage():
        record(model, batch)
    return output, functools.partial(loss_of, model, batch)


def loss_of(model, batch, losses):
    loss = (losses.float() * batch["loss_mask"]).sum()
    tokens = batch["loss_mask"].sum().int()
    record(model, batch, loss=loss.item() / max(tokens.item(), 1))
    return loss, tokens, {"lm loss": torch.stack([loss.detach(), tokens])}


def add_arguments(parser):
    parser.add_argument("--record", required=True)
    return parser


def main():
    # The wheels hold the compiled helper, and not the Makefile that Megatron would build it with.
    dataset_utils.compile_helpers = lambda: None
    if "gloo" in sys.argv:
        from megatron_on_cpu import pretend_to_have_a_gpu

        pretend_to_have_a_gpu()
    if torch.cuda.device_count() < int(os.environ["WORLD_SIZE"]):
        # NCCL lets ranks share a GPU only if they seem to be on different hosts.
        os.environ |= {"LOCAL_RANK": "0", "NCCL_HOSTID": f"rank-{os.environ['RANK']}"}

    args = parse_and_validate_args(extra_args_provider=add_arguments)
    Path(args.record).mkdir(exist_ok=True)
    model = argument_utils.gpt_config_from_args(args)
    data = {"data_cfg": argument_utils.gpt_data_config_from_args(args)} if RELEASE >= (0, 21) else {}
    config = argument_utils.pretrain_cfg_container_from_args(args, model, **data)
    if RELEASE >= (0, 20):
        global_vars.set_run_config(config)
    if RELEASE == (0, 20):
        global_vars.initialize_runtime_services(args, training=True)
        argument_utils.resolve_tokenizer_vocab_size(config, args.padded_vocab_size)
    pretrain(config, datasets, ModelType.encoder_or_decoder, forward_step)


if __name__ == "__main__":
    main()
