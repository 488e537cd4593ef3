"""Runs a shell script on an emulated Skylake-X. Bochs has AVX-512, which qemu lacks."""

import re
import shutil
import subprocess
from pathlib import Path

from tools.benchmarks.command_line import RELAY_VM, ROOT, call

# From tests/e2e/fetch_bochs.sh.
DEBIAN = ROOT / "build/bochs/root"
LIBRARIES = DEBIAN / "usr/lib/x86_64-linux-gnu"
BUSYBOX = DEBIAN / "usr/bin/busybox"

CONFIGURATION = f"""
display_library: term
romimage: file="{DEBIAN}/usr/share/bochs/BIOS-bochs-latest"
vgaromimage: file="{DEBIAN}/usr/share/vgabios/vgabios.bin"
cpu: model=corei7_skylake_x, ips=100000000
memory: guest=1024, host=1024
ata0-master: type=cdrom, path=disk.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
sound: driver=dummy
speaker: enabled=0
log: bochs.log
"""
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
cd /runs
sh script.sh
sleep 1
poweroff -f
"""


def pack_root(root, archive):
    for library in map(Path, re.findall(r"(/\S+) \(", call("ldd", RELAY_VM))):
        copy = root / library.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    for name in ["bin", "proc"]:
        (root / name).mkdir()
    for program in [RELAY_VM, BUSYBOX]:
        shutil.copy(program, root / "bin")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*"))).encode()
    with archive.open("wb") as file:
        subprocess.run(
            [BUSYBOX, "cpio", "-o", "-H", "newc"], input=names, cwd=root, stdout=file, check=True
        )


def make_disk(folder):
    disk = folder / "disk"
    disk.mkdir()
    pack_root(folder / "root", disk / "root")
    shutil.copy(next(DEBIAN.glob("boot/vmlinuz*")), disk / "linux")
    shutil.copy(DEBIAN / "usr/lib/ISOLINUX/isolinux.bin", disk)
    shutil.copy(DEBIAN / "usr/lib/syslinux/modules/bios/ldlinux.c32", disk)
    (disk / "isolinux.cfg").write_text(
        "default linux initrd=root console=ttyS0 quiet mitigations=off\n"
    )
    boot = ["-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", 4, "-boot-info-table"]
    call("genisoimage", "-quiet", *boot, "-o", "disk.iso", disk, cwd=folder)


def run_on_skylake(folder, script):
    """What the script prints. It runs in a copy of folder/root/runs, and can call relay-vm."""
    (folder / "root/runs/script.sh").write_text(script)
    make_disk(folder)
    (folder / "bochsrc").write_text(CONFIGURATION)
    libraries = f"{LIBRARIES}:{LIBRARIES}/pulseaudio"
    bochs = [
        LIBRARIES / "ld-linux-x86-64.so.2",
        "--library-path",
        libraries,
        DEBIAN / "usr/bin/bochs-bin",
    ]
    environment = {"TERM": "vt100", "LTDL_LIBRARY_PATH": LIBRARIES / "bochs/plugins"}
    # Bochs exits with 1 at power-off too.
    ended = subprocess.run(
        [*bochs, "-q", "-f", "bochsrc"],
        cwd=folder,
        env=environment,
        input=b"",
        capture_output=True,
        timeout=3600,
    )
    assert (folder / "console.txt").exists(), ended.stderr.decode()
    return (folder / "console.txt").read_text(errors="replace")
