/* Dropbear expects to log a user in to a machine. Here the user is already inside, since whoever
 * holds its input has passed Exec. So these replace the calls by which it would check an account,
 * change hands, and make an environment. They guard nothing: Dropbear has no rights to misuse.
 *
 * The loader's --preload brings them in, so no program that a session starts has them. */

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <shadow.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "helpers/sshd/dropbear-shim.h"

#define SHELL "/bin/bash"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */

/* The account. Any name is the owner, with no password: ssh sends the name that the user has on
 * their own machine. */

struct passwd *getpwnam(const char *name) {
    static struct passwd owner = {.pw_name = "owner", .pw_passwd = "", .pw_shell = SHELL};
    char *home = getenv("HOME");
    owner.pw_uid = getuid();
    owner.pw_gid = getgid();
    owner.pw_dir = home ? home : "/";
    return &owner;
}

struct spwd *getspnam(const char *name) {
    return NULL;
}

struct group *getgrnam(const char *name) {
    return NULL;
}

char *getusershell(void) {
    return SHELL;
}

/* The groups, the limits and a new terminal's owner and mode are right as they are. */

int initgroups(const char *user, gid_t group) {
    return 0;
}

int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) {
    return 0;
}

int chown(const char *path, uid_t user, gid_t group) {
    return 0;
}

int chmod(const char *path, mode_t mode) {
    return 0;
}

/* The connection is a UNIX socket, and programs expect addresses in SSH_CONNECTION. */

static int find_address(long call, int fd, struct sockaddr *address, socklen_t *size) {
    enum { SSH_PORT = 22 };
    struct sockaddr_in loopback = {AF_INET, htons(SSH_PORT), {htonl(INADDR_LOOPBACK)}};
    if (fd != STDIN_FILENO || *size < sizeof loopback)
        return (int)syscall(call, fd, address, size);
    *size = sizeof loopback;
    memcpy(address, &loopback, sizeof loopback);
    return 0;
}

int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *size) {
    return find_address(SYS_getpeername, fd, address.__sockaddr__, size);
}

int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size) {
    return find_address(SYS_getsockname, fd, address.__sockaddr__, size);
}

/* A forwarded ssh-agent's socket goes to /run, which is the owner's alone. The agent shares
 * /tmp. */

static const char *move_ssh_agent(const char *path) {
    static const char usual[] = "/tmp/dropbear-";
    static char moved[sizeof(struct sockaddr_un)];
    if (strncmp(path, usual, strlen(usual)) != 0 || access("/run", W_OK) < 0)
        return path;
    snprintf(moved, sizeof moved, "/run/ssh-agent-%s", strrchr(path, '/') + 1);
    return moved;
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
    const struct sockaddr_un *asked = address.__sockaddr_un__;
    if (asked->sun_family != AF_UNIX)
        return (int)syscall(SYS_bind, fd, asked, size);
    struct sockaddr_un moved = {AF_UNIX};
    strncpy(moved.sun_path, move_ssh_agent(asked->sun_path), sizeof moved.sun_path - 1);
    return (int)syscall(SYS_bind, fd, &moved, sizeof moved);
}

int unlink(const char *path) {
    return unlinkat(AT_FDCWD, move_ssh_agent(path), 0);
}

/* Its log. A workspace has no syslog, and ssh would only say that the connection broke. */

static void show_cause_of_exit(const char *line) {
    static const char *const ordinary[] = {"Disconnect received", "Exited normally",
                                           "Error reading", "Error writing",
                                           "Terminated by signal"};
    const char *cause = strstr(line, "Exit") || strstr(line, "Early exit") ? line : NULL;
    for (size_t i = 0; cause && i < sizeof ordinary / sizeof *ordinary; i++)
        cause = strstr(line, ordinary[i]) ? NULL : cause;
    if (cause)
        dprintf(STDERR_FILENO, "cordon: Dropbear: %s\n%s", cause,
                strstr(cause, "String too long")
                    ? "  A command is at most 9,000 bytes. Send a longer script on stdin.\n"
                    : "");
}

/* What syslog() becomes in a hardened build. */
__attribute__((format(printf, 3, 4))) void log_line(int priority, int flag, const char *format,
                                                    ...) __asm__("__syslog_chk");

void log_line(int priority, int flag, const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses va_start in a second file. */
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    show_cause_of_exit(line);
}

/* The session. */

int putenv(char *variable) {
    char *value = strchr(variable, '=');
    char *name = value ? strndup(variable, value - variable) : NULL;
    bool is_of_connection = name && (strcmp(name, "TERM") == 0 || strstr(name, "SSH_") == name);
    int result = is_of_connection ? setenv(name, move_ssh_agent(value + 1), true) : 0;
    free(name);
    return result;
}

/* The path is compiled into Dropbear: Debian's, Dropbear's default, or OpenSSH's own elsewhere. */
static int is_dropbears_sftp(const char *command) {
    static const char *const paths[] = {"/usr/lib/sftp-server", "/usr/libexec/sftp-server",
                                        "/usr/libexec/openssh/sftp-server",
                                        "/usr/lib/ssh/sftp-server"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (strcmp(command, paths[i]) == 0)
            return 1;
    return 0;
}

/* A command gets a login shell's variables too. But its input and output may be git's or rsync's,
 * so they are put aside while the profile runs. */
enum { INPUT_ASIDE = 250, OUTPUT_ASIDE = 251 };
#define AFTER_PROFILE "exec /bin/bash --norc -c -- \"$1\" <&250 >&251 250<&- 251>&-"

int execv(const char *path, char *const argv[]) {
    char *command = argv[1] ? argv[2] : NULL;
    if (command && is_dropbears_sftp(command))
        command = getenv(SFTP_VARIABLE);
    unsetenv(SFTP_VARIABLE);
    if (!command)
        return execve(SHELL, (char *[]){SHELL, "-l", NULL}, environ);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || dup2(STDIN_FILENO, INPUT_ASIDE) < 0 ||
        dup2(STDOUT_FILENO, OUTPUT_ASIDE) < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -1;
    return execve(SHELL, (char *[]){SHELL, "-lc", AFTER_PROFILE, "cordon", command, NULL}, environ);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
