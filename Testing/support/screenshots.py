"""Makes the manual's pictures: `PYTHONPATH=Testing python -m support.screenshots docs`. It needs OpenGL, or Mesa's EGL.

The views are drawn by Slicer's own displayable managers.
"""

import sys
from pathlib import Path

import numpy as np
import slicer
import vtk
from PIL import Image, ImageQt
from vtkmodules.util.numpy_support import vtk_to_numpy

from support import host

SIZE = 430


def drawn(factory, managers, node, background=None):
    renderer, window = vtk.vtkRenderer(), vtk.vtkRenderWindow(off_screen_rendering=True, size=(SIZE, SIZE))
    window.AddRenderer(renderer)
    vtk.vtkGenericRenderWindowInteractor().SetRenderWindow(window)
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    for name in managers:
        if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}DisplayableManager"):
            factory.RegisterDisplayableManager(f"vtkMRML{name}DisplayableManager")
    if background is not None:
        mapper = vtk.vtkImageMapper(input_connection=background, color_window=255, color_level=127.5)
        renderer.AddViewProp(vtk.vtkActor2D(mapper=mapper))
    group = slicer.vtkMRMLDisplayableManagerGroup()
    group.Initialize(factory, renderer)
    group.SetMRMLDisplayableNode(node)
    if background is None:
        renderer.SetBackground(0.7, 0.72, 0.88)
        renderer.GetActiveCamera().SetPosition(-200, 600, -60)
        renderer.GetActiveCamera().SetViewUp(0, 0, 1)
        renderer.ResetCamera()
        renderer.GetActiveCamera().Zoom(1.45)
    window.Render()
    grab = vtk.vtkWindowToImageFilter(input=window, read_front_buffer=False)
    grab.Update()
    pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(SIZE, SIZE, 3)
    return Image.fromarray(pixels[::-1].copy())


def views(centre, volume=None):
    scene, logic = slicer.mrmlScene, slicer.vtkMRMLSliceLogic()
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    logic.SetMRMLScene(scene)
    plane = logic.AddSliceNode("Red")
    plane.SetOrientationToAxial()
    plane.SetDimensions(SIZE, SIZE, 1)
    plane.SetFieldOfView(190, 190, 1)
    plane.JumpSliceByCentering(*centre)
    logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume and volume.GetID())
    flat, solid = slicer.vtkMRMLSliceViewDisplayableManagerFactory, slicer.vtkMRMLThreeDViewDisplayableManagerFactory
    blank = vtk.vtkImageCanvasSource2D()
    yield drawn(solid.GetInstance(), ["Model"], scene.AddNewNodeByClass("vtkMRMLViewNode"))
    background = logic.GetImageDataConnection() or blank.GetOutputPort()
    yield drawn(flat.GetInstance(), ["ModelSlice"], plane, background)


def screenshot(module, pool, path):
    host.start()
    panel = host.open_panel(module)
    host.click(panel, "sampleButton")
    assert host.click(panel) == "Done."
    widget = host.pythonqt.unwrap(panel.parent)
    widget.resize(470, 2 * SIZE)
    slicer.app.processEvents()
    left = ImageQt.fromqpixmap(widget.grab()).convert("RGB")
    centre = np.mean(slicer.util.arrayFromModelPoints(slicer.util.getNode(pool)), axis=0)
    picture = Image.new("RGB", (left.width + SIZE, max(left.height, 2 * SIZE)), "white")
    picture.paste(left)
    for number, view in enumerate(views(centre, panel.settings["input"] if module == "LinFloHeart" else None)):
        picture.paste(view, (left.width, number * SIZE))
    picture.save(path, optimize=True)
    panel.cleanup()


if __name__ == "__main__":
    screenshot("LinFloHeart", "Left ventricle", Path(sys.argv[1], "panel-whole-heart.png"))
    screenshot("BiVContourRecon", "LV endocardium", Path(sys.argv[1], "panel-biventricle.png"))
