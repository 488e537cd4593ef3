#!/usr/bin/env bash
# Unpacks Debian 13's Bochs, Linux and boot loader, with all that they need, into build/bochs/root.
# Debian 12's Bochs can fault on the lanes that a masked load leaves out.
set -euo pipefail
source "$(dirname "$0")/../../tools/setup/common.sh"

folder=$PWD/build/bochs
mkdir -p "$folder"
install_debian_packages debian-archive-keyring genisoimage
apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' 'Created-By: Packages' |
  sed -n '1s|.*|deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & trixie main|p' >"$folder/sources.list"
unpack_debian_packages "$folder/root" -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=- -- \
  install --download-only --no-install-recommends --yes \
  bochs bochs-term bochsbios vgabios busybox-static isolinux syslinux-common linux-image-cloud-amd64
