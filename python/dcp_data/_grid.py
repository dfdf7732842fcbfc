"""How a job's ranks are laid out."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from dcp_data import _core
from dcp_data._core import UsageError


class Place(NamedTuple):
    """A rank's index, or a grid's size, along each kind of axis."""

    dp: int  # Other samples.
    cp: int  # Other slices of the same samples.
    tp: int  # The same batches.
    pp: int  # Other fields of the same batches.


class Grid:
    """Named axes of ranks, as an immutable value. The constructor lays them out as Megatron does."""

    def __init__(
        self,
        *,
        tp: int = 1,
        cp: int = 1,
        ep: int = 1,
        dp: int = 1,
        pp: int = 1,
        use_tp_pp_dp_mapping: bool = False,
        weight_shards: int | None = None,
        sequence_shards: int | None = None,
        sequence_parallel: bool = False,
        megatron_version: str | None = None,
    ) -> None:
        """The sizes are those of Megatron's flags, so `dp` and `cp` do not count weight or sequence shards.

        Weight shards with context parallelism need `megatron_version`, since 0.20 reordered those ranks.
        """
        self._core = _core.Grid.megatron(
            tp,
            cp,
            ep,
            dp,
            pp,
            use_tp_pp_dp_mapping,
            weight_shards,
            sequence_shards,
            sequence_parallel,
            megatron_version,
        )

    @classmethod
    def _wrap(cls, core: _core.Grid) -> "Grid":
        grid = cls.__new__(cls)
        grid._core = core
        return grid

    @classmethod
    def from_axes(cls, **sizes: int) -> "Grid":
        """Axes in any order, the last varying fastest, such as `from_axes(dp=2, sp=4)`."""
        return cls._wrap(_core.Grid(list(sizes.items())))

    @classmethod
    def from_device_mesh(cls, mesh: Any, names: Sequence[str] | None = None) -> "Grid":
        """The axes of a torch DeviceMesh. `names` stands in for its own, where dcp does not know them."""
        names = names or mesh.mesh_dim_names or ()
        if not len(names) == len(set(names)) == mesh.ndim:
            raise UsageError(f"the mesh has {mesh.ndim} axes, and each needs a name of its own, not {names}")
        if mesh.mesh.flatten().tolist() != list(range(mesh.mesh.numel())):
            raise UsageError("the mesh must hold all the ranks in order, as init_device_mesh() makes it")
        return cls.from_axes(**dict(zip(names, mesh.shape, strict=True)))

    @classmethod
    def torchtitan(
        cls, *, dp_replicate: int = 1, dp_shard: int = 1, cp: int = 1, tp: int = 1, pp: int = 1
    ) -> "Grid":
        return cls._wrap(_core.Grid.torchtitan(dp_replicate, dp_shard, cp, tp, pp))

    @classmethod
    def from_train_config(cls, path: str | os.PathLike[str], world_size: int | None = None) -> "Grid":
        """The grid of a torchtitan job's TOML file. A shard degree of -1 needs `world_size`."""
        return cls._wrap(_core.Grid.from_train_config(os.fsencode(path), world_size))

    @classmethod
    def paddle(
        cls,
        *,
        dp: int = 1,
        mp: int = 1,
        pp: int = 1,
        sharding: int = 1,
        sep: int = 1,
        hybrid_4d: bool = False,
    ) -> "Grid":
        """In the order of HybridCommunicateGroup, or with `hybrid_4d` that of Hybrid4DCommGroup."""
        return cls._wrap(_core.Grid.paddle(dp, mp, pp, sharding, sep, hybrid_4d))

    @property
    def axes(self) -> dict[str, int]:
        """From the slowest to the fastest."""
        return dict(self._core.axes())

    @property
    def world_size(self) -> int:
        return self._core.world_size()

    @property
    def sizes(self) -> Place:
        return Place(*self._core.sizes())

    def place_of(self, rank: int) -> Place:
        return Place(*self._core.place_of(rank))

    def peers(self, rank: int, *axes: str) -> list[int]:
        """The ranks that differ from `rank` only along these axes. "dp" and "cp" stand for their kinds."""
        return self._core.peers(rank, axes)

    def slices_of(self, rank: int, length: int) -> list[slice]:
        """The parts that `rank` gets of a row of this length, in order."""
        return self._core.slices_of(rank, length)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._core.axes() == other._core.axes()

    def __hash__(self) -> int:
        return hash(tuple(self._core.axes()))

    def __repr__(self) -> str:
        return f"Grid.from_axes({', '.join(f'{name}={size}' for name, size in self._core.axes())})"

    def __getstate__(self) -> tuple[list[tuple[str, int]]]:
        return (self._core.axes(),)

    def __setstate__(self, state: tuple[list[tuple[str, int]]]) -> None:
        self._core = _core.Grid(*state)
