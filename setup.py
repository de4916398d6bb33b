"""pip's entry point; pyproject.toml describes the package, and colcon builds with CMakeLists.txt."""

from setuptools import setup

setup()
