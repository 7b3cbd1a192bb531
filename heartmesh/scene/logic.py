"""What the logic classes of both modules share. Each imports its job only when it runs, so that Slicer starts fast."""

from pathlib import Path
from typing import Any, ClassVar

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from heartmesh.core.progress import Progress, silent
from heartmesh.scene.run import Plan, Planner, Run


class Logic(ScriptedLoadableModuleLogic):
    """Every call but `start` blocks until it is done. A `heartmesh.Refusal` leaves the scene as it was."""

    JOB: ClassVar[str]

    def start(self, planner: Planner) -> Run:
        """Begin a job in the background, as the panel does."""
        from heartmesh.scene import requirements

        requirements.ensure()
        return Run(planner, [requirements.private_folder()])

    def installRequirements(self) -> None:
        """Install the missing Python packages without asking."""
        from heartmesh.scene import requirements

        requirements.install()

    def loadSample(self) -> Any:
        """Add the synthetic sample to the scene, and return it in the form that `process` takes."""
        from heartmesh.scene.samples import sample_planner

        return self.start(sample_planner(self.JOB)).result()

    def export(self, outputs: Any, out: Path | str, solver: str, *, progress: Progress = silent, **options: Any) -> Any:
        """Write a solver's folder from what `process` returned. `options` are those of `heartmesh.export_result`.

        With `show=True` it returns a new model node of the tetrahedra, coloured by their quality.
        """
        from heartmesh.scene.export import export_planner

        return self.start(export_planner(getattr(outputs, "record", outputs), out, solver, **options)).result(progress)

    def train(self, pack: Path | str, out: Path | str, *, progress: Progress = silent, **options: Any) -> Path:
        """Train on a pack, and return the model file. `options` are those of `heartmesh train`."""
        from heartmesh.jobs.training import TrainJob

        return Path(self.run(TrainJob(self.JOB, str(pack), str(out), **options), progress))

    def run(self, job: Any, progress: Progress = silent) -> Any:
        """Run in the worker a job of `heartmesh.jobs` that needs nothing from the scene."""
        return self.start(lambda scratch: Plan(job)).result(progress)
