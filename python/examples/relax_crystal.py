"""Relax the atoms and the cell of a squeezed argon crystal, through an ASE calculator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tuplewise as tw
from ase import Atoms
from ase.build import bulk
from ase.calculators.calculator import Calculator, all_changes
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from ase.stress import full_3x3_to_voigt_6_stress

# The Lennard-Jones potential, which the second line takes smoothly to 0 between `on` and `off`.
TERM = """4*epsilon*((sigma^2/r2)^6 - (sigma^2/r2)^3)
    * if(r < on, 1, (off^2 - r2)^2 * (off^2 + 2*r2 - 3*on^2) / (off^2 - on^2)^3)"""
# In electronvolts and angstroms.
ARGON = {"epsilon": 0.0104, "sigma": 3.4, "on": 8.0, "off": 10.0}


class PairPotential(Calculator):  # type: ignore[misc]
    """Any term of the distance. One pass gives the energy, the forces and the stress."""

    implemented_properties = ("energy", "free_energy", "forces", "stress")

    def __init__(self, term: str, params: dict[str, float], cutoff: float) -> None:
        super().__init__()
        self.job: dict[str, Any] = {"term": term, "params": params, "cutoff": cutoff}

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = all_changes,
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        x, cell, pbc = self.atoms.positions, self.atoms.cell, self.atoms.pbc
        found = tw.gradient(x, cell=cell, pbc=pbc, virial=True, **self.job)
        self.results = {"energy": found.sum, "free_energy": found.sum, "forces": -found.derivatives}
        if cell.rank == 3:
            self.results["stress"] = full_3x3_to_voigt_6_stress(found.virial / cell.volume)


def main() -> None:
    # The cell is skewed, and shorter than the cutoff.
    atoms = bulk("Ar", "fcc", a=5.0).repeat((2, 2, 1))
    strain = np.array([[1.03, 0.02, 0], [0.02, 0.98, 0], [0, 0, 1]])
    atoms.set_cell(atoms.cell @ strain, scale_atoms=True)
    atoms.rattle(0.05, seed=1)
    atoms.calc = PairPotential(TERM, ARGON, cutoff=ARGON["off"])

    optimizer = BFGS(FrechetCellFilter(atoms), logfile=None, alpha=2)
    assert optimizer.run(fmax=1e-5, steps=200)

    bonds = tw.within(atoms.positions, radius=4.5, cell=atoms.cell, full=True).distances
    print(f"{atoms.get_potential_energy() / len(atoms):.4f} eV an atom")
    print(f"{len(bonds) / len(atoms):g} neighbours, from {bonds.min():.2f} to {bonds.max():.2f} A")


if __name__ == "__main__":
    main()
