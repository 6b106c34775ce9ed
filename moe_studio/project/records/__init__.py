"""The records of `project.json`, which docs/projects.md describes.

Each record converts from and to the value that it stores. Files hold only the keys that are given
to `map_to_key`, so Python names can change freely. A new field needs a default. Any other change
needs a new `FORMAT`, a migration and new fixtures.
"""

FORMAT = 3
