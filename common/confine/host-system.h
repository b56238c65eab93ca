/* What a workspace is shown of the host's system besides /usr and /etc. All of it is read-only, and
 * what the host lacks is left out. */
#pragma once

/* Where packages keep the indexes that their programs in /usr cannot do without. */
#define PACKAGE_RECORDS                                                                            \
    "/var/lib/dpkg", "/var/cache/man", "/var/cache/fontconfig", "/var/lib/gems", "/var/lib/ghc",   \
        "/var/lib/texmf", "/var/lib/rpm", "/var/lib/pacman/local", "/var/lib/ca-certificates"

/* Of /sys, the layout of the CPUs and the memory. The rest names disks, network cards and
 * boards. */
#define SYS_CPUS "/sys/devices/system/cpu"
#define SYS_TOPOLOGY                                                                               \
    SYS_CPUS, "/sys/devices/system/node", "/sys/devices/system/memory",                            \
        "/sys/kernel/mm/hugepages", "/sys/kernel/mm/transparent_hugepage"
/* Shown empty: it says which attacks the host is open to. */
#define SYS_CPU_FLAWS SYS_CPUS "/vulnerabilities"
