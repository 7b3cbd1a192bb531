"""The packages that the worker needs, and installing them on first use."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path
from subprocess import CalledProcessError

import slicer
from packaging.requirements import Requirement
from packaging.version import Version

from heartmesh.core.errors import Refusal
from heartmesh.jobs.process import Worker, python

TORCH = "torch>=2.2"
SMALL = ("h5py>=3.10", "pillow>=10", "safetensors>=0.4", "threadpoolctl>=3.1")
_OLDER_NUMPY = ["numpy<2", "scipy"]  # Slicer's scipy may need its newer numpy
_SLICERS_OWN = ("numpy", "scipy", "vtk", "SimpleITK")


def private_folder() -> Path:
    """Only the worker searches it, and before Slicer's own packages."""
    name = "python{}.{}-{}".format(*sys.version_info[:2], platform.machine())
    return Path(slicer.app.slicerUserSettingsFilePath).parent / "LinFloHeart" / name


def version_of(name: str, *first: Path) -> Version | None:
    """Read from the package's records, since importing torch would take seconds and stay in memory."""
    found = metadata.distributions(name=name, path=[*map(str, first), *sys.path])
    return next((Version(each.version) for each in found), None)


def missing() -> list[str]:
    def is_met(requirement: Requirement) -> bool:
        version = version_of(requirement.name, private_folder())
        return version is not None and requirement.specifier.contains(version, prereleases=True)

    needs_older_numpy = is_met(Requirement("torch>=2.2,<2.3")) and not is_met(Requirement("numpy<2"))
    return [each for each in (TORCH, *SMALL) if not is_met(Requirement(each))] + _OLDER_NUMPY * needs_older_numpy


def ensure() -> None:
    """Install what is missing, after one question. Without a main window nobody is there to answer it."""
    if not (wanted := missing()):
        return
    cause = f"These Python packages are missing: {', '.join(wanted)}."
    if slicer.util.mainWindow() is None:
        raise Refusal(cause, "Call the logic's installRequirements(), or give the training script --install.")
    question = f"{cause}\n\nDownload and install them now? With torch this takes some minutes and up to 3 GB."
    if not slicer.util.confirmOkCancelDisplay(question):
        raise Refusal(cause, "Try again, and agree to install them.")
    install()


def install() -> None:
    try:
        if TORCH in missing():
            _install_torch()
        if _OLDER_NUMPY[0] in missing():
            _install_privately(_OLDER_NUMPY)
        if wanted := [each for each in missing() if each in SMALL]:
            _install_privately(["--no-deps", *wanted])  # they need only numpy, which must not be fetched anew
    except CalledProcessError as error:
        raise Refusal(
            "pip could not install the packages.", "Check the network. pip's output is in the log."
        ) from error
    Worker.dismiss_warm()
    if wanted := missing():
        raise Refusal(f"These are still missing: {', '.join(wanted)}.", "Restart Slicer, and try again.")


def _install_torch() -> None:
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        # There is one build to choose from here, and SlicerPyTorch may replace Slicer's numpy for it.
        _install_privately([TORCH, *_OLDER_NUMPY])
        return
    try:
        logic = import_module("PyTorchUtils").PyTorchUtilsLogic()
    except ModuleNotFoundError as error:
        remedy = "Install it in the Extensions Manager, and restart Slicer."
        raise Refusal("torch comes from the PyTorch extension, which is missing.", remedy) from error
    with _slicers_own_pinned():
        logic.installTorch(askConfirmation=False, torchVersionRequirement=TORCH.removeprefix("torch"))


def _install_privately(requirements: list[str]) -> None:
    command = [python(), "-m", "pip", "install", "--upgrade", "--target", str(private_folder()), *requirements]
    slicer.util.logProcessOutput(slicer.util.launchConsoleProcess(command, useStartupEnvironment=False))


@contextmanager
def _slicers_own_pinned() -> Iterator[None]:
    """Any pip that starts meanwhile fails rather than change them."""
    before = os.environ.get("PIP_CONSTRAINT", "")
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "pins.txt")
        pins.write_text("".join(f"{name}=={version}\n" for name in _SLICERS_OWN if (version := version_of(name))))
        os.environ["PIP_CONSTRAINT"] = f"{before} {pins.as_uri()}".strip()
        try:
            yield
        finally:
            os.environ["PIP_CONSTRAINT"] = before
