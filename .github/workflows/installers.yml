name: Installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    # The container, not the runner, determines the bundle's minimum glibc version.
    container: python:3.14-bookworm
    steps:
      - uses: actions/checkout@v7
      - run: apt-get update && apt-get install -y xvfb xauth
      - run: python studio.py test
      - run: python packaging/build.py
      - run: xvfb-run --auto-servernum --server-args="-ac -screen 0 1600x900x24" python packaging/smoke.py
      - uses: actions/upload-artifact@v7
        with:
          name: linux
          path: |
            dist/*.deb
            dist/*.tar.gz

  gnu-texts:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/upload-artifact@v7
        with:
          name: gnu-texts
          path: /usr/share/common-licenses/*GPL-[23]

  windows-and-macos:
    needs: gnu-texts
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest] # macos-latest runs on Apple silicon.
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/download-artifact@v8
        with:
          name: gnu-texts
          path: build/gnu-texts
      - run: python studio.py test
      - run: python packaging/build.py --gnu-texts build/gnu-texts
      - run: python packaging/smoke.py
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.system }}
          path: |
            dist/*.zip
            dist/*.dmg
      - if: runner.os == 'Windows'
        uses: actions/upload-artifact@v7
        with:
          name: windows-bundle
          path: |
            dist/moe-studio
            build/icon.ico

  windows-installer:
    needs: windows-and-macos
    runs-on: ubuntu-latest
    container: python:3.14-bookworm
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: windows-bundle
      - run: apt-get update && apt-get install -y nsis
      - run: python packaging/windows/installer.py
      - uses: actions/upload-artifact@v7
        with:
          name: windows-installer
          path: dist/*-setup.exe
