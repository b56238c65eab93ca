#include "helpers/tool/status.h"

#include <stdio.h>
#include <sys/statvfs.h>

#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"
#include "common/spec/credential.h"
#include "common/wire/properties.h"
#include "helpers/tool/git.h"

enum { LISTED_MAX = 40 };

static void print_list(const char *label, const char *const *items) {
    for (size_t i = 0; items[i] && i <= LISTED_MAX; i++)
        printf("%s%s", i ? ", " : label, i < LISTED_MAX ? items[i] : "and more");
    if (items[0])
        puts(".");
}

static void print_setting(const char *label, GVariant *spec, KeyId id) {
    g_autofree const char **items = dict_strings(spec, keys[id].name);
    print_list(label, items);
}

static void print_files(const Boundary *boundary, GVariant *covers) {
    enum { WRITABLE, READ_ONLY, TOOLCHAINS, HIDDEN, PROTECTED, LIST_COUNT };
    static const char *const labels[] = {
        "You can write: ", "You can only read: the system, ", "Toolchains, read-only: ",
        "Hidden, since they may hold secrets: ", "Protected from your changes: "};
    GPtrArray *lists[LIST_COUNT];
    for (size_t i = 0; i < LIST_COUNT; i++)
        lists[i] = g_ptr_array_new_null_terminated(1, g_free, true);
    g_autoptr(GPtrArray) mounts = boundary_mounts(boundary->whole);
    FOR_EACH (BoundaryMount, mount, mounts) {
        if (*mount->setting && mount->owner &&
            !g_str_equal(mount->kind, mount_kind_names[MOUNT_PIN]) &&
            !boundary_mount_is_mirror(mounts, mount))
            g_ptr_array_add(
                lists[g_str_equal(mount->kind, mount_kind_names[MOUNT_TOOLCHAIN]) ? TOOLCHAINS
                      : mount->read_only                                          ? READ_ONLY
                                                                                  : WRITABLE],
                g_strdup(mount->destination));
    }
    g_ptr_array_add(lists[WRITABLE], g_strdup("a private home, and /tmp, which a stop empties"));
    FOR_EACH_CHILD (row, covers) {
        g_auto(CoverRow) cover = cover_row_read(row);
        char *inside = boundary_path_inside(boundary->whole, cover.path);
        if (inside)
            g_ptr_array_add(lists[cover_row_is_hidden(&cover) ? HIDDEN : PROTECTED], inside);
    }
    for (size_t i = 0; i < LIST_COUNT; i++) {
        print_list(labels[i], (const char *const *)lists[i]->pdata);
        g_ptr_array_unref(lists[i]);
    }
}

static void print_network(GVariant *spec, const char *mode) {
    printf("Network: %s.\n",
           g_str_equal(mode, "none")   ? "none"
           : g_str_equal(mode, "host") ? "all that the host can reach"
           : g_str_equal(mode, "internet")
               ? "the internet, over TCP, but neither the host nor its local network"
               : "only the allowed hosts, over TCP");
    print_setting("Allowed hosts: ", spec, KEY_ALLOW);
    print_setting("Denied hosts: ", spec, KEY_DENY);
    print_setting("The host's ports, at localhost: ", spec, KEY_HOST_PORTS);
    print_setting("Your ports that the owner can open: ", spec, KEY_PUBLISH);
    g_autoptr(GVariant) git_keys = g_variant_lookup_value(spec, keys[KEY_GIT].name, NULL);
    if (git_keys)
        FOR_EACH_CHILD (entry, git_keys) {
            g_auto(GitKey) key = git_key_read(entry);
            printf("The git tools have a key for %s; plain git has none.\n", key.host);
        }
}

static void print_use(const WorkspaceProperties *properties) {
    g_auto(LimitsProperty) limits = limits_property_read(properties->limits);
    g_auto(UsageProperty) usage = usage_property_read(properties->usage);
    g_autoptr(Spec) settings = spec_from_variant(properties->spec, NULL);
    g_autofree char *memory = format_bytes(limits.memory);
    g_autofree char *used = format_bytes(usage_figure(usage.memory));
    if (limits.cpus > 0)
        printf("Limits: %g CPUs, %s of memory, %" G_GUINT64_FORMAT " tasks.\n", limits.cpus, memory,
               limits.tasks);
    if (settings && spec_number(settings, KEY_COMMAND_TIMEOUT) > 0)
        printf("A run ends after %g s.\n", spec_number(settings, KEY_COMMAND_TIMEOUT));
    if (usage.cpu_usec)
        printf("Used: %.1f s of CPU time.\n",
               (double)usage_figure(usage.cpu_usec) / G_USEC_PER_SEC);
    if (usage.memory)
        printf("In use: %s of memory, %" G_GUINT64_FORMAT " tasks.\n", used,
               usage_figure(usage.tasks));
    struct statvfs disk;
    if (statvfs(".", &disk) == 0) {
        g_autofree char *space = format_bytes(disk.f_bavail * disk.f_frsize);
        printf("Disk: %s free.\n", space);
    }
}

static void print_programs(void) {
    static const char *const known[] = {"python3", "node", "npm", "go",   "cargo",
                                        "java",    "ruby", "gcc", "make", "git"};
    const char *found[G_N_ELEMENTS(known) + 1] = {NULL};
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(known); i++) {
        g_autofree char *path = g_find_program_in_path(known[i]);
        if (path)
            found[count++] = known[i];
    }
    print_list("On the PATH: ", found);
    g_autoptr(GPtrArray) repositories = repositories_find();
    FOR_EACH (char, folder, repositories) {
        g_autofree char *branch =
            process_check((Process){ARGV("git", "-C", folder, "branch", "--show-current")}, NULL);
        printf("Repository: %s, on %s.\n", folder, branch && *branch ? branch : "no branch");
    }
}

bool tool_status(const Request *request, GError **error) {
    g_auto(WorkspaceProperties) properties = workspace_properties_read(request->all.properties);
    g_auto(Boundary) boundary = boundary_read(properties.boundary);
    GVariant *spec = properties.spec;
    printf("You are in the sandboxed workspace %s. Commands start in %s.\n", properties.name,
           boundary.workdir);
    print_files(&boundary, properties.covers);
    if (boundary.review)
        puts("Your changes to the project reach the host only once the owner has reviewed them.");
    if (boundary.sudo)
        puts("sudo works, for installing into the system.");
    print_network(spec, boundary.network);
    if (g_str_equal(dict_string(spec, keys[KEY_GUARD_MODE].name), "on")) {
        puts("A guard checks each command, and asks the owner about those that are not allowed.");
        print_setting("Allowed commands: ", spec, KEY_GUARD_ALLOW);
        print_setting("Denied commands, as are substitutions and sh -c: ", spec, KEY_GUARD_DENY);
    }
    print_use(&properties);
    print_programs();
    print_list("Warnings: ", properties.warnings);
    puts("Only the owner can change this boundary. If it stops you, say what you need.");
    return true;
}
