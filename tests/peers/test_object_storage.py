"""dcp's builder and megatron-core's, on the same datasets in object storage."""

from pathlib import Path

import dcp_data.megatron as ours
import pytest
import torch
from buckets import bucket, s3_server  # noqa: F401
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.tokenizers import MegatronTokenizer
from training_data import VOCAB_SIZE, contents, random_dataset

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_samples_the_copies_and_the_cache_are_megatrons(bucket):  # noqa: F811
    urls = [bucket.put_dataset(random_dataset(name, seed), f"web/{name}") for seed, name in enumerate("ab")]

    def build(builder, folder):
        config = GPTDatasetConfig(
            random_seed=7,
            sequence_length=16,
            tokenizer=MegatronTokenizer.from_pretrained(
                metadata_path={"library": "null-text"}, vocab_size=VOCAB_SIZE, pad_id=-1
            ),
            blend=(urls, [0.7, 0.3]),
            split="100,0,0",
            path_to_cache=f"{folder}/cache",
            object_storage_cache_path=f"{folder}/copies",
            mmap_bin_files=False,
            reset_position_ids=False,
            reset_attention_mask=False,
            eod_mask_loss=False,
        )
        return builder(GPTDataset, [20, 0, 0], lambda: True, config).build()[0]

    mine, theirs = (
        build(ours.BlendedMegatronDatasetBuilder, "dcp"),
        build(BlendedMegatronDatasetBuilder, "megatron"),
    )
    assert len(mine) == len(theirs)
    for number in range(20):
        sample, expected = mine[number], theirs[number]
        assert all(torch.equal(sample[key], expected[key]) for key in ("tokens", "labels", "loss_mask"))
    copies = [path.relative_to("megatron") for path in Path("megatron/copies").rglob("*.idx")]
    assert len(copies) == 2
    assert all(Path("dcp", path).read_bytes() == Path("megatron", path).read_bytes() for path in copies)
    assert contents("megatron/cache").items() <= contents("dcp/cache").items()
