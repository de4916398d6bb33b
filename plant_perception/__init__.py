"""Tracked leaf traits from a field robot's point clouds."""

import pkgutil

# Without this, a checkout hides the message modules that colcon generates under the same name.
__path__ = pkgutil.extend_path(__path__, __name__)
