slicerMacroBuildScriptedModule(
  NAME BiVContourRecon
  SCRIPTS BiVContourRecon.py
  RESOURCES Resources/Icons/BiVContourRecon.png Resources/UI/BiVContourRecon.ui
  WITH_GENERIC_TESTS
  )
