slicerMacroBuildScriptedModule(
  NAME LinFloHeart
  SCRIPTS LinFloHeart.py
  RESOURCES Resources/Icons/LinFloHeart.png Resources/UI/LinFloHeart.ui
  WITH_GENERIC_TESTS
  )
