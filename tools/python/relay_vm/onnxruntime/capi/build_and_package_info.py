"""Libraries look here for a `cuda_version`, which a build for the CPU lacks."""

from .._environment import INTERFACE_VERSION

package_name = "onnxruntime"
__version__ = INTERFACE_VERSION
