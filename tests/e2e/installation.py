"""An installed copy of the project, and programs that are run away from it."""

import re
import shutil
from pathlib import Path

from tools.benchmarks.command_line import BIN, call

SYSTEM_LIBRARIES = r"(libc|libm|libstdc\+\+|libgcc_s|ld-linux[-\w]*)\.so\.\d"


def install(prefix):
    """The environment in which the copy is found."""
    call("cmake", "--install", BIN.parent, "--prefix", prefix)
    assert (prefix / "bin/relayc").exists() and (prefix / "bin/relay-vm").exists()
    libraries = next(prefix.rglob("librelay_vm.so")).parent
    return {
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
    }


def needed_by(file):
    """The names of the shared libraries that a file asks for."""
    return re.findall(r"NEEDED +(\S+)", call("objdump", "--private-headers", file))


def bare_root(root, program):
    """Fills a new folder with the program and the C and C++ libraries, and nothing else.

    Returns the command that runs the program with that folder as its root.
    """
    root.mkdir()
    shutil.copy(program, root)
    for library in re.findall(r"(/\S+) \(0x", call("ldd", program)) if needed_by(program) else []:
        if re.fullmatch(SYSTEM_LIBRARIES, Path(library).name):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    # In namespaces of its own, any user may change root, and make that root read-only.
    enter = 'mount --bind -o ro "$0" "$0" && exec /usr/sbin/chroot "$0" "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", enter, root, f"/{program.name}"]
