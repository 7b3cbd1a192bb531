"""Inflate an exported LV wall with dolfinx: `python inflate_lv.py EXPORT [PRESSURE_KPA]`.

EXPORT comes from `heartmesh export RESULT --solver fenicsx --out EXPORT`. The wall is a compressible neo-Hookean solid,
stiffer along its fibres, held at its rims and loaded by a pressure that follows the endocardium. The material is for
illustration. It writes the displacements to EXPORT/inflated.npy, in the order of the exported nodes. Run it serially.
"""

import json
import sys
from pathlib import Path

import numpy as np
import ufl
from dolfinx import fem, io
from dolfinx.fem.petsc import NonlinearProblem
from mpi4py import MPI

SHEAR_KPA, BULK_KPA, FIBRE_KPA, STEPS = 10.0, 100.0, 10.0, 4
folder, final_kpa = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1.5

with io.XDMFFile(MPI.COMM_WORLD, folder / "mesh.xdmf", "r") as file:
    mesh = file.read_mesh(name="Mesh")
    mesh.topology.create_connectivity(2, 3)
    tags = {3: file.read_meshtags(mesh, name="Cell tags"), 2: file.read_meshtags(mesh, name="Facet tags")}
markers = json.loads((folder / "markers.json").read_text())
for name, (value, dimension) in markers.items():
    print(f"{name}: {len(tags[dimension].find(value))} {'cells' if dimension == 3 else 'facets'}")

fibre = fem.Function(fem.functionspace(mesh, ("DG", 0, (3,))))
fibre.x.array[:] = np.load(folder / "fields.npz")["fibre"][mesh.topology.original_cell_index].ravel()

space = fem.functionspace(mesh, ("Lagrange", 1, (3,)))
u, v, pressure = fem.Function(space), ufl.TestFunction(space), fem.Constant(mesh, 0.0)
held = fem.dirichletbc(np.zeros(3), fem.locate_dofs_topological(space, 2, tags[2].find(markers["BASE"][0])), space)
dx = ufl.Measure("dx", mesh, metadata={"quadrature_degree": 1})
lining = ufl.Measure("ds", mesh, subdomain_data=tags[2], metadata={"quadrature_degree": 1})(markers["ENDO"][0])

F = ufl.Identity(3) + ufl.grad(u)
J, stretch = ufl.det(F), ufl.inner(F * fibre, F * fibre)
energy = SHEAR_KPA / 2 * (J ** (-2 / 3) * ufl.inner(F, F) - 3) + BULK_KPA / 2 * ufl.ln(J) ** 2
energy += FIBRE_KPA / 2 * ufl.max_value(stretch - 1, 0) ** 2
area_vector = ufl.cofac(F) * ufl.FacetNormal(mesh)
residual = ufl.derivative(energy * dx, u, v) + pressure * ufl.inner(area_vector, v) * lining

options = {"pc_type": "lu", "pc_factor_mat_solver_type": "mumps", "snes_rtol": 1e-6, "snes_error_if_not_converged": 1}
problem = NonlinearProblem(residual, u, bcs=[held], petsc_options_prefix="lv_", petsc_options=options)

# The rims do not move, so the lining's flux changes by just as much as the cavity does.
flux = fem.form(-ufl.inner(ufl.SpatialCoordinate(mesh) + u, area_vector) / 3000 * lining)
at_rest_ml = fem.assemble_scalar(flux)
for step in range(1, STEPS + 1):
    pressure.value = final_kpa * step / STEPS
    problem.solve()
    gain_ml, iterations = fem.assemble_scalar(flux) - at_rest_ml, problem.solver.getIterationNumber()
    print(f"{float(pressure.value):.2f} kPa: the cavity has gained {gain_ml:.1f} ml ({iterations} Newton steps)")

ratios = fem.Expression(J, np.full((1, 3), 0.25)).eval(mesh, np.arange(len(tags[3].values), dtype=np.int32))
print(f"Volume ratios of the elements: {ratios.min():.2f} to {ratios.max():.2f}")
displacement = np.zeros((len(mesh.geometry.x), 3))
displacement[mesh.geometry.input_global_indices[mesh.geometry.dofmaps[0]]] = u.x.array.reshape(-1, 3)[space.dofmap.list]
np.save(folder / "inflated.npy", displacement)
