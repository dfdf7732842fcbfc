"""dcp's trainers beside those of transformers and TRL, which get the same samples in the same order."""

import multiprocessing
import os

import datasets
import dcp_data
import pytest
import torch
import transformers
import trl
from dcp_data import huggingface
from dcp_data.huggingface import Data
from fine_tuning import SEQ_LENGTH, loss_of, tiny_model, tiny_tokenizer, write_chats
from ranks import on_ranks

multiprocessing.set_forkserver_preload(
    ["pytest", "ranks", "fine_tuning", "trl.trainer.sft_trainer", "trl.trainer.dpo_trainer"]
)

CHATS = {"data_path": "chats", "sft": True, "seq_length": SEQ_LENGTH}
PAIRS = {"data_path": "pairs", "preference": True, "seq_length": SEQ_LENGTH}
CONFIGS = {
    "Trainer": transformers.TrainingArguments,
    "SFTTrainer": trl.SFTConfig,
    "DPOTrainer": trl.DPOConfig,
}
ARGUMENTS = {
    "output_dir": "out",
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
    "optim": "sgd",  # Adam would hide a wrong scale of the gradients.
    "max_grad_norm": 0,
    "learning_rate": 0.1,
    "lr_scheduler_type": "constant",
    "logging_steps": 1,
    "save_strategy": "no",
    "disable_tqdm": True,
    "report_to": [],
    "num_train_epochs": 1,
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 2,
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


class StockDPOTrainer(trl.DPOTrainer):
    def _prepare_dataset(self, dataset, *_):
        return dataset  # It is tokenized already.


def make(trainer_class, name, train_dataset, eval_dataset=None, data_collator=None, **arguments):
    return trainer_class(
        model=tiny_model(),
        args=CONFIGS[name](**ARGUMENTS | arguments),
        train_dataset=train_dataset,
        eval_dataset=eval_dataset,
        data_collator=data_collator,
        processing_class=tiny_tokenizer(),
        **({"ref_model": tiny_model()} if name == "DPOTrainer" else {}),
    )


def ours(name, data=None, **arguments):
    data = data or Data(**PAIRS if name == "DPOTrainer" else CHATS)
    return make(getattr(huggingface, name), name, data, data, **arguments)


def stock(name, samples, **arguments):
    """The stock trainer, on `samples` in dcp's order."""
    order = dcp_data.Dataset(
        **PAIRS if name == "DPOTrainer" else CHATS, split="1", seed=42, epochs=1, micro_batch_size=2, rank=0
    )
    labels = {tuple(ids): labels for ids, labels in samples}
    rows = [order.pieces(number)[0].ids for number in range(len(order))]
    examples = [{"input_ids": ids, "labels": labels[tuple(ids)]} for ids in rows]
    if name == "DPOTrainer":
        prompts = [example["labels"].count(-100) for example in examples[::2]]
        examples = [
            {"prompt_ids": chosen[:size], "chosen_ids": chosen[size:], "rejected_ids": rejected[size:]}
            for size, chosen, rejected in zip(prompts, rows[::2], rows[1::2], strict=True)
        ]
    if name == "Trainer":
        arguments["data_collator"] = transformers.DataCollatorForSeq2Seq(tiny_tokenizer())
    classes = {"Trainer": transformers.Trainer, "SFTTrainer": trl.SFTTrainer, "DPOTrainer": StockDPOTrainer}
    dataset = datasets.Dataset.from_list(examples)
    return make(classes[name], name, dataset, train_sampling_strategy="sequential", **arguments)


def losses(trainer, **options):
    trainer.train(**options)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def weights(trainer):
    return torch.nn.utils.parameters_to_vector(trainer.model.parameters()).tolist()


def write(name, count):
    return write_chats("pairs", count, answers=2) if name == "DPOTrainer" else write_chats("chats", count)


@pytest.mark.parametrize("name", CONFIGS)
def test_one_process_gives_the_stock_losses(name):
    samples = write(name, 9)
    expected = losses(stock(name, samples))
    assert len(expected) == 3
    assert losses(ours(name)) == pytest.approx(expected, rel=1e-5)


def run_on_two_ranks(rank, folder, samples):
    os.chdir(folder)
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    results = {}
    for name in CONFIGS:
        # Stock trainers fill a partial step with repeats, so they are compared on the whole steps.
        expected = losses(stock(name, samples[name]))[:2]
        trainer = ours(name, num_train_epochs=2, output_dir=name, save_strategy="steps", save_steps=1)
        results[name] = expected, losses(trainer), weights(trainer), trainer.evaluate()["eval_loss"]
    trainer = ours("SFTTrainer", packing=True)
    results["packs"] = losses(trainer), trainer.evaluate()["eval_loss"]
    return results


def test_two_processes_give_the_stock_losses_and_resume_as_one(tmp_path):
    chats = write("Trainer", 19)
    samples = {"Trainer": chats, "SFTTrainer": chats, "DPOTrainer": write("DPOTrainer", 19)}
    results, _ = on_ranks(2, run_on_two_ranks, tmp_path, samples)
    for name in CONFIGS:
        expected, found, final_weights, eval_loss = results[name]
        assert len(found) == 6 and found[:2] == pytest.approx(expected, rel=1e-5)
        for step in (1, 3, 4):  # The third step is the partial one that ends the first epoch.
            resumed = ours(name, num_train_epochs=2, per_device_train_batch_size=4)
            assert losses(resumed, resume_from_checkpoint=f"{name}/checkpoint-{step}") == pytest.approx(
                found, rel=1e-4
            )
            assert weights(resumed) == pytest.approx(final_weights, abs=1e-4)
        assert resumed.evaluate()["eval_loss"] == pytest.approx(eval_loss, rel=1e-4)
    trainer = ours("SFTTrainer", packing=True, gradient_accumulation_steps=4)
    assert losses(trainer) == pytest.approx(results["packs"][0], rel=1e-4)
    assert loss_of(trainer.model, chats) == pytest.approx(results["packs"][1], rel=1e-4)


@pytest.mark.parametrize("name", ["Trainer", "SFTTrainer"])
@pytest.mark.parametrize("scheduler", [None, "best_fit"])
@pytest.mark.parametrize("sums_tokens", [True, False])
def test_every_token_weighs_the_same_in_training_and_evaluation(name, scheduler, sums_tokens):
    samples = write(name, 11)
    trainer = ours(name, Data(**CHATS, sequence_packing_scheduler=scheduler), gradient_accumulation_steps=8)
    trainer.model_accepts_loss_kwargs = sums_tokens
    expected = loss_of(tiny_model(), samples)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(expected, rel=1e-5)
    assert losses(trainer) == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize("length", [{"num_train_epochs": 2}, {"max_steps": 6}])
def test_a_resumed_run_with_another_batch_size_neither_repeats_nor_skips(length):
    write("Trainer", 10)

    def run(checkpoint=None, **arguments):
        trainer, seen = ours("Trainer", **length, **arguments), []
        trainer.model.register_forward_pre_hook(
            lambda _, __, inputs: seen.extend(
                tuple(row[:4]) for row in inputs["input_ids"].tolist() if any(row)
            ),
            with_kwargs=True,
        )
        trainer.train(resume_from_checkpoint=checkpoint)
        return seen

    whole = run(save_strategy="steps", save_steps=1)
    rest = run("out/checkpoint-1", per_device_train_batch_size=3, gradient_accumulation_steps=1)
    assert rest == (whole[4 : 4 + 5 * 3] if "max_steps" in length else whole[4:])


def test_each_epoch_ends_with_an_evaluation():
    write("Trainer", 9)
    trainer = ours("SFTTrainer", num_train_epochs=2, eval_strategy="epoch")
    trainer.train()
    evaluations = [entry for entry in trainer.state.log_history if "eval_loss" in entry]
    assert [(entry["step"], entry["epoch"]) for entry in evaluations] == [(3, 1), (6, 2)]


def test_max_length_truncates_as_in_trl():
    samples = write("SFTTrainer", 9)
    trainer = ours("SFTTrainer", Data(data_path="chats"), max_length=14)
    expected = loss_of(tiny_model(), [(ids[:14], labels[:14]) for ids, labels in samples])
    assert trainer.evaluate()["eval_loss"] == pytest.approx(expected, rel=1e-5)


def test_packs_are_refused_for_a_model_that_mixes_their_samples():
    write("Trainer", 9)
    sizes = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    configs = [
        transformers.Qwen3_5TextConfig(**sizes, layer_types=["linear_attention", "full_attention"]),
        transformers.OpenAIGPTConfig(vocab_size=64, n_embd=8, n_layer=1, n_head=2),
        transformers.BloomConfig(vocab_size=64, hidden_size=8, n_layer=1, n_head=2),
    ]
    data = Data(**CHATS, sequence_packing_scheduler="best_fit")
    for config in configs:
        model = transformers.AutoModelForCausalLM.from_config(config)
        trainer = huggingface.Trainer(model, transformers.TrainingArguments(**ARGUMENTS), train_dataset=data)
        # transformers itself refuses the first model, because its optional kernels are missing.
        with pytest.raises(ValueError, match="see each other|can't keep packed sequences apart"):
            trainer.train()


def test_what_would_train_on_other_data_is_refused():
    write("Trainer", 9)
    write("DPOTrainer", 9)
    ours("Trainer", save_strategy="epoch").train()
    with pytest.raises(dcp_data.Error, match="order of the samples would change"):
        ours("Trainer", seed=1).train(resume_from_checkpoint=True)
    os.remove("out/checkpoint-3/dcp_loader_state.json")
    with pytest.raises(dcp_data.Error, match="where the run stopped"):
        ours("Trainer").train(resume_from_checkpoint=True)
    for start, message in [
        (lambda: Data(**CHATS, epochs=2), "num_train_epochs"),
        (lambda: ours("Trainer", dataloader_drop_last=True), "dataloader_drop_last"),
        (lambda: ours("Trainer", Data(**PAIRS)).train(), "use DPOTrainer"),
        (
            lambda: ours("Trainer", Data(**CHATS, sequence_packing_scheduler="dp_balanced")).train(),
            "best_fit",
        ),
        (
            lambda: ours("Trainer", Data(**CHATS | {"data_path": ["chats"] * 2}), max_steps=9).train(),
            "data ends",
        ),
        (lambda: ours("DPOTrainer", precompute_ref_log_probs=True), "precompute_ref_log_probs"),
    ]:
        with pytest.raises(dcp_data.UsageError, match=message):
            start()
