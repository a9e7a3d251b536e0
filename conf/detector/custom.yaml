# No settings, for the class that detector._target_ names. Pass its arguments as +detector.NAME=VALUE.
_target_: ???
