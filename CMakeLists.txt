cmake_minimum_required(VERSION 3.28)

project(LinFloHeart)

set(LinFloHeart_URL "file://${CMAKE_CURRENT_SOURCE_DIR}" CACHE STRING "Where this repository's files are published")
set(EXTENSION_HOMEPAGE "${LinFloHeart_URL}/README.md")
set(EXTENSION_CONTRIBUTORS "The LinFloHeart developers")
set(EXTENSION_DESCRIPTION "Turns cardiac images into meshes that a solver accepts as they are.")
set(EXTENSION_ICONURL "${LinFloHeart_URL}/LinFloHeart/Resources/Icons/LinFloHeart.png")
set(EXTENSION_SCREENSHOTURLS "${LinFloHeart_URL}/docs/panel-whole-heart.png ${LinFloHeart_URL}/docs/panel-biventricle.png")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(LinFloHeart)
add_subdirectory(BiVContourRecon)

# Both modules install into one folder. Listed from here, the package lands beside them, and each script keeps its path.
file(GLOB_RECURSE shared_scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS heartmesh/*.py)
file(GLOB shared_resources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS Resources/heartmesh* heartmesh/py.typed)
slicerMacroBuildScriptedModule(
  NAME heartmesh
  SCRIPTS ${shared_scripts} LinFloHeart/Scripts/train.py BiVContourRecon/Scripts/train.py
  RESOURCES ${shared_resources}
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
