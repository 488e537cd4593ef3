"""Passes Python's versioned DLPack capsules through the C API, with no declaration of their layout."""

import ctypes
from ctypes import PYFUNCTYPE, byref, c_char_p, c_int, c_void_p, py_object, pythonapi

NAME = b"dltensor_versioned"
USED_NAME = b"used_dltensor_versioned"

new_capsule = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))
pointer_in = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
rename = PYFUNCTYPE(c_int, py_object, c_char_p)(("PyCapsule_SetName", pythonapi))


class Library:
    def __init__(self, installed):
        self.c = ctypes.PyDLL(f"{installed['LD_LIBRARY_PATH']}/librelay_vm.so")

    def tensor_from(self, array):
        """A tensor of ours, which another library can take once."""
        capsule = array.__dlpack__(max_version=(1, 2))
        given, value, taken = c_void_p(pointer_in(capsule, NAME)), c_void_p(), c_void_p()
        rename(capsule, USED_NAME)
        assert self.c.relay_tensor_from_dlpack_versioned(given, byref(value)) == 0
        assert self.c.relay_tensor_to_dlpack_versioned(value, byref(taken)) == 0
        self.c.relay_value_release(value)
        return Offered(new_capsule(taken, NAME, None))


class Offered:
    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **options):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0
