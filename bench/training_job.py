"""One training job, as dcp's flags and keywords and as megatron-core's builder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synthetic import VOCAB_SIZE


@dataclass
class TrainingJob:
    data_path: list[str]
    cache: Path
    samples: int
    length: int = 4096
    batch: int = 8
    masks: bool = False  # EOD resets positions and is masked.
    object_cache: Path | None = None  # For datasets in object storage.

    def keywords(self) -> dict[str, Any]:
        return {
            "data_path": self.data_path,
            "data_cache_path": str(self.cache),
            "split": "100,0,0",
            "seq_length": self.length,
            "micro_batch_size": self.batch,
            "train_samples": self.samples,
            "tokenizer_type": "NullTokenizer",
            "vocab_size": VOCAB_SIZE,
            "reset_position_ids": self.masks,
            "eod_mask_loss": self.masks,
        } | ({"object_storage_cache_path": str(self.object_cache)} if self.object_cache else {})

    def flags(self) -> list[object]:
        """The blend goes in a file, as a long one would."""
        blend = self.cache.with_name("blend.txt")
        blend.write_text(" ".join(self.data_path))
        flags: list[object] = ["--data-args-path", blend]
        for keyword, value in self.keywords().items():
            if keyword != "data_path" and value is not False:
                flags += [f"--{keyword.replace('_', '-')}", *([] if value is True else [value])]
        return flags

    def megatron_dataset(self, builder: Any = None) -> Any:
        """The training split, from megatron-core's builder or from one that stands in for it."""
        from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
        from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
        from megatron.core.datasets.utils import get_blend_from_list
        from megatron.core.tokenizers import MegatronTokenizer

        config = GPTDatasetConfig(
            random_seed=1234,
            sequence_length=self.length,
            blend=get_blend_from_list(self.data_path),
            split="100,0,0",
            path_to_cache=str(self.cache),
            tokenizer=MegatronTokenizer.from_pretrained(
                metadata_path={"library": "null-text"}, vocab_size=VOCAB_SIZE, pad_id=-1
            ),
            create_attention_mask=False,
            reset_attention_mask=False,
            reset_position_ids=self.masks,
            eod_mask_loss=self.masks,
            object_storage_cache_path=self.object_cache and str(self.object_cache),
            mmap_bin_files=not self.object_cache,
        )
        builder = builder or BlendedMegatronDatasetBuilder
        return builder(GPTDataset, [self.samples, 0, 0], lambda: True, config).build()[0]

    def build_with_megatron(self) -> None:
        self.megatron_dataset()

    def torch_batches(self, dataset: Any, steps: int, workers: int = 0) -> Any:
        """The first batches of a dataset, through torch's DataLoader."""
        import torch

        torch.set_num_threads(1)  # As under torchrun, and faster for it.
        sampler = [range(step * self.batch, (step + 1) * self.batch) for step in range(steps)]
        return iter(torch.utils.data.DataLoader(dataset, batch_sampler=sampler, num_workers=workers))


def corners(batch: Any) -> int:
    """A cheap digest of a batch. bench-loader computes the same."""
    first = batch["tokens"].numpy()[0, 0]
    return int(first + sum(batch[key].numpy()[-1, -1] for key in ("labels", "position_ids", "loss_mask")))
