/* Names on the bus. Object paths are public, so they are made of ids, never of a user's text. */
#pragma once

#define BUS_NAME "org.cordon.Cordon1"
#define BUS_ROOT "/org/cordon/Cordon1"
#define BUS_WORKSPACES BUS_ROOT "/workspace"
#define BUS_JOBS BUS_ROOT "/job"
#define INTERFACE_MANAGER BUS_NAME ".Manager"
#define INTERFACE_WORKSPACE BUS_NAME ".Workspace"
#define INTERFACE_JOB BUS_NAME ".Job"
#define INTERFACE_OBJECT_MANAGER "org.freedesktop.DBus.ObjectManager"
#define INTERFACE_PROPERTIES "org.freedesktop.DBus.Properties"

/* The bus itself: its name and interface, and its path. */
#define BUS_DRIVER "org.freedesktop.DBus"
#define BUS_DRIVER_PATH "/org/freedesktop/DBus"

/* Large, and so left out of GetAll. */
#define UNLISTED_PROPERTIES "Spec", "Boundary", "Covers"

/* A diff of held files starts with this, and then a digest of its changes. */
#define HELD_HEADER "# Held changes ("
enum { HELD_DIGEST_LENGTH = 32 };
