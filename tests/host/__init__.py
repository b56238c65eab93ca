"""Boots the test hosts: a container and a VM, each with a real systemd, D-Bus and polkit."""
