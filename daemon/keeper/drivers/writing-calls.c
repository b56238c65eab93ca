#include "daemon/keeper/drivers/writing-calls.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <sys/syscall.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/confine/filter.h"

/* A call that has flags writes only with one of these. */
#define WRITING_FLAGS (O_WRONLY | O_RDWR | O_CREAT)

static const WritingCall writing_calls[] = {
    {SYS_openat, 0, 1, 2, 3},     {SYS_renameat2, 2, 3, -1, -1}, {SYS_linkat, 2, 3, -1, -1},
#ifdef SYS_renameat
    {SYS_renameat, 2, 3, -1, -1},
#endif
#ifdef SYS_open
    {SYS_open, -1, 0, 1, 2},      {SYS_creat, -1, 0, -1, 1},     {SYS_rename, -1, 1, -1, -1},
    {SYS_link, -1, 1, -1, -1},
#endif
};

const WritingCall *writing_call_find(const struct seccomp_data *call) {
    for (size_t i = 0; i < G_N_ELEMENTS(writing_calls); i++)
        if (call->nr == writing_calls[i].number && call->arch == seccomp_arch_native())
            return &writing_calls[i];
    return NULL;
}

static void add_step(GArray *program, struct sock_filter step) {
    g_array_append_val(program, step);
}

static void add_telling(GArray *program, const WritingCall *call) {
    unsigned flags = offsetof(struct seccomp_data, args) + call->flags * sizeof(guint64) +
                     (G_BYTE_ORDER == G_BIG_ENDIAN ? sizeof(guint32) : 0);
    add_step(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->number, 0,
                                                   call->flags < 0 ? 1 : 4));
    if (call->flags >= 0) {
        add_step(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, flags));
        add_step(program,
                 (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, WRITING_FLAGS, 1, 0));
        add_step(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    }
    add_step(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, FILTER_TELLS));
}

/* Wherever the program would allow a call, it goes on to these steps. So they undo no refusal. */
bool writing_calls_add_to_filter(int file, GError **error) {
    const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_filter steps[BPF_MAXINSNS];
    size_t count = MAX(pread(file, steps, sizeof steps, 0), 0) / sizeof *steps;
    g_autoptr(GArray) program = g_array_new(false, false, sizeof *steps);
    for (size_t i = 0; i < count; i++)
        add_step(program, steps[i].code == allow.code && steps[i].k == allow.k
                              ? (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, count - i - 1)
                              : steps[i]);
    const struct sock_filter start[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0),
        allow,
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    };
    g_array_append_vals(program, start, G_N_ELEMENTS(start));
    for (size_t i = 0; i < G_N_ELEMENTS(writing_calls); i++)
        add_telling(program, &writing_calls[i]);
    add_step(program, allow);
    return (count > 0 && lseek(file, 0, SEEK_SET) == 0 &&
            file_write_all(file, program->data, program->len * sizeof *steps)) ||
           fail(error, ERROR_FAILED, "cannot build the seccomp filter");
}
