# The hooks run the project's own tools from .venv, so they download nothing.
# Install the tools with: .venv/bin/python -m pip install --editable ".[lint]"
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      # These two check the whole project, as pyproject.toml configures it.
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: (\.py|^pyproject\.toml)$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: (\.py|^pyproject\.toml)$
        pass_filenames: false
