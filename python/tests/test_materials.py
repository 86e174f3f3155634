"""Lists, forces and stress against ASE and vesin. No other file needs those."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tuplewise as tw
from ase import Atoms, build
from ase.calculators.lj import LennardJones
from ase.data import chemical_symbols
from ase.neighborlist import neighbor_list
from places import assert_close, assert_same
from vesin import NeighborList

CUTOFF = 5.0
EXAMPLE = Path(__file__).parents[1] / "examples/relax_crystal.py"


@cache
def crystals():
    found = []
    for symbol in chemical_symbols[1:]:
        # For the other elements, ASE knows no structure or cannot build it.
        try:
            found.append(build.bulk(symbol))
        except (ValueError, RuntimeError):
            continue
    assert len(found) >= 71
    return found


@cache
def others():
    """Slabs, a tube, molecules, and atoms far outside a badly skewed cell."""
    skewed = build.bulk("Si").repeat((2, 1, 1))
    skewed.set_cell(np.array([[1, 0, 0], [3, 1, 0], [-2, 4, 1]]) @ skewed.cell)
    skewed.positions += np.random.default_rng(1).integers(-3, 4, (4, 3)) @ skewed.cell
    return [
        build.fcc111("Pt", (2, 2, 3), vacuum=1.0),
        build.fcc111("Cu", (1, 1, 4)),
        build.bcc110("Fe", (2, 1, 2), vacuum=6.0),
        build.graphene(),
        build.mx2("MoS2", vacuum=2.0),
        build.nanotube(3, 2),
        build.molecule("C6H6"),
        build.molecule("H2O", vacuum=1.0),
        Atoms("Ar"),
        skewed,
    ]


def in_order(pairs, shifts, vectors):
    order = np.lexsort((*shifts.T[::-1], *pairs.T[::-1]))
    return pairs[order].astype("i8"), shifts[order].astype("i4"), vectors[order]


@cache
def by_vesin(full):
    search = NeighborList(cutoff=CUTOFF, full_list=full)
    lists = []
    for atoms in crystals() + others():
        pairs, shifts, vectors = search.compute(atoms.positions, atoms.cell[:], atoms.pbc, "PSD")
        if not full:
            # Its half list can have a pair from either side.
            signs = np.where(pairs[:, :1] > pairs[:, 1:], -1, 1)
            pairs, shifts, vectors = np.sort(pairs), signs * shifts, signs * vectors
        lists.append(in_order(pairs, shifts, vectors))
    return lists


def by_ase(atoms):
    i, j, shifts, vectors = neighbor_list("ijSD", atoms, CUTOFF)
    return in_order(np.column_stack([i, j]), shifts, vectors)


def assert_lists(found, pairs, shifts, vectors):
    assert_same(found.pairs, pairs)
    assert_same(found.shifts, shifts)
    assert_close(found.vectors, vectors)
    assert_close(found.distances, np.linalg.norm(vectors, axis=1))


def as_a_batch(systems):
    return np.concatenate([it.positions for it in systems]), {
        "cell": np.array([it.cell[:] for it in systems]),
        "pbc": np.array([it.pbc for it in systems]),
        "batch": np.arange(len(systems)).repeat([len(it) for it in systems]),
    }


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_each_list_is_that_of_vesin_and_of_ase(device, full):
    job = {"radius": CUTOFF, "full": full, "shifts": True, "vectors": True, "device": device}
    for atoms, expected in zip(crystals() + others(), by_vesin(full), strict=True):
        found = tw.within(atoms.positions, cell=atoms.cell, pbc=atoms.pbc, **job)
        assert_lists(found, *expected)
        # ASE's function gives only full lists.
        if full:
            assert_lists(found, *by_ase(atoms))


@pytest.mark.parametrize("full", [False, True])
def test_one_batch_has_all_the_lists(on, full):
    x, options = as_a_batch(crystals() + others())
    found = on.within(x, radius=CUTOFF, full=full, shifts=True, vectors=True, **options)
    pairs, shifts, vectors = zip(*by_vesin(full), strict=True)
    pairs = [it + np.searchsorted(options["batch"], system) for system, it in enumerate(pairs)]
    assert_lists(found, *map(np.concatenate, (pairs, shifts, vectors)))


def test_a_list_of_ases_cells():
    x, options = as_a_batch(crystals()[:3])
    expected = tw.within(x, radius=CUTOFF, **options)
    options["cell"] = [atoms.cell for atoms in crystals()[:3]]
    assert_same(tw.within(x, radius=CUTOFF, **options).pairs, expected.pairs)


@cache
def shaken():
    systems = [it.repeat((2, 1, 1)) for it in crystals()[::6]] + [it.copy() for it in others()]
    for seed, atoms in enumerate(systems):
        atoms.rattle(0.05, seed=seed)
        atoms.calc = LennardJones(sigma=2.0, epsilon=0.3, rc=CUTOFF)
    return systems


def assert_is_as_ases(atoms, total, derivatives, count, virial):
    # ASE shifts the term to 0 at the cutoff.
    at_the_cutoff = 4 * 0.3 * ((2.0 / CUTOFF) ** 12 - (2.0 / CUTOFF) ** 6)
    assert_close(total - count * at_the_cutoff, atoms.get_potential_energy(), 1e-10)
    assert_close(-derivatives, atoms.get_forces(), 1e-10)
    if atoms.cell.rank == 3:
        assert_close(virial / atoms.get_volume(), atoms.get_stress(voigt=False), 1e-10)


def test_energy_forces_and_stress_are_those_of_ases_calculator(on):
    params = {"sigma": 2.0, "epsilon": 0.3}
    job = {"term": "lennard-jones", "params": params, "cutoff": CUTOFF, "virial": True}
    x, options = as_a_batch(shaken())
    together = on.gradient(x, **job, **options)
    for system, atoms in enumerate(shaken()):
        alone = on.gradient(atoms.positions, cell=atoms.cell, pbc=atoms.pbc, **job)
        assert_is_as_ases(atoms, *alone, alone.virial)
        derivatives = together.derivatives[options["batch"] == system]
        total, count, virial = together.sum[system], together.count[system], together.virial[system]
        assert_is_as_ases(atoms, total, derivatives, count, virial)


def test_the_example_relaxes_a_crystal(capsys):
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "12 neighbours, from 3.72 to 3.72 A" in capsys.readouterr().out

    ours, theirs = shaken()[0].repeat(1), shaken()[0].repeat(1)
    ours.calc = example["PairPotential"](example["TERM"], example["ARGON"], 10.0)
    theirs.calc = LennardJones(epsilon=0.0104, sigma=3.4, ro=8.0, rc=10.0, smooth=True)
    assert_close(ours.get_forces(), theirs.get_forces(), 1e-10)
    assert_close(ours.get_stress(), theirs.get_stress(), 1e-10)
