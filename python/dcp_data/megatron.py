"""Stands in for Megatron's dataset builder, its DataLoader and its sequence packing.

See docs/guides/megatron.md.

`python -m dcp_data.megatron SCRIPT ARGS...` runs an unmodified script on them.
"""

__all__ = [
    "BlendedMegatronDatasetBuilder",
    "DataLoader",
    "GPTDataset",
    "PackedLoader",
    "build_pretraining_data_loader",
    "get_batch_on_this_rank_for_sequence_packing",
    "install",
    "wrap_data_iterator",
]

if __name__ == "__main__":
    # Megatron must not be imported yet: the script's folder or its first lines may say where Megatron is.
    from dcp_data._megatron.launcher import main

    main()
else:
    # Under the launcher, importing Megatron imports the modules below, so they must not be half imported.
    import megatron.core  # noqa: F401

    from dcp_data._megatron.batch import get_batch_on_this_rank_for_sequence_packing
    from dcp_data._megatron.datasets import BlendedMegatronDatasetBuilder, GPTDataset
    from dcp_data._megatron.install import install
    from dcp_data._megatron.loader import DataLoader, build_pretraining_data_loader
    from dcp_data._megatron.packing import PackedLoader, wrap_data_iterator
