# Builds the sdist, then every wheel from it, and tests each. Nothing is published.
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .github/workflows/wheels.yml
      - MANIFEST.in
      - fastops/_kernels/**
      - fastops/runtime/**
      - pyproject.toml
      - setup.py
      - wheelhouse-config/**

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  wheels:
    name: ${{ matrix.platform }}
    needs: sdist
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: manylinux_x86_64, runner: ubuntu-latest, skip: "*musllinux*" }
          - { platform: musllinux_x86_64, runner: ubuntu-latest, skip: "*manylinux*" }
          - { platform: manylinux_aarch64, runner: ubuntu-24.04-arm, skip: "*musllinux*" }
          - { platform: musllinux_aarch64, runner: ubuntu-24.04-arm, skip: "*manylinux*" }
          - { platform: macosx_x86_64, runner: macos-15-intel }
          - { platform: macosx_arm64, runner: macos-latest }
          - { platform: win_amd64, runner: windows-latest }
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: sdist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel>=4.4,<5"
      - run: python -m cibuildwheel --config-file '{package}/wheelhouse-config/cibuildwheel.toml' ./*.tar.gz
        shell: bash
        env:
          CIBW_SKIP: ${{ matrix.skip }}
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.platform }}
          path: wheelhouse/*.whl
          if-no-files-found: error
