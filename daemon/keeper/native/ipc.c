/* System V objects outlive their processes, so no kill could win their memory back. */
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/quantity.h"
#include "daemon/keeper/keeper.h"

/* What the kernel spends on each. A queue is at its largest when full of empty messages. */
enum { SEMAPHORE_BYTES = 64, SET_BYTES = 512, QUEUE_BYTES = MIB, KERNELS_DEFAULT = 32000 };

bool ipc_fit(int proc, guint64 memory, GError **error) {
    guint64 share = memory / 32;
    return (kernel_file_write(proc, "sys/kernel/shmall", "%" G_GUINT64_FORMAT,
                              memory / 4 / (guint64)getpagesize()) &&
            kernel_file_write(proc, "sys/kernel/msgmni", "%d",
                              (int)MIN(2 * share / QUEUE_BYTES, KERNELS_DEFAULT)) &&
            kernel_file_write(proc, "sys/kernel/sem", "%d %d 500 %d", KERNELS_DEFAULT,
                              (int)MIN(share / SEMAPHORE_BYTES, INT_MAX),
                              (int)MIN(share / SET_BYTES, KERNELS_DEFAULT))) ||
           fail_errno(error, "cannot limit the workspace's System V objects");
}
