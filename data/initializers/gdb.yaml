# For an image of Debian or Ubuntu.
sudo: true
install: |
  sudo apt-get update
  sudo DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends gdb
ready: gdb --version
network:
  allow: [deb.debian.org, archive.ubuntu.com, security.ubuntu.com]
