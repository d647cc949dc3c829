- id: sideeffect
  name: sideeffect
  description: Check that functions marked @sideeffect.pure change nothing.
  entry: sideeffect scan --check
  language: python
  types: [python]
  # A change to one file can give a function in another an effect, so scan the whole project.
  pass_filenames: false
