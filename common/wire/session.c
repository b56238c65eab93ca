#include "common/wire/session.h"

#include <sys/socket.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Control;

bool session_send(int session, char word, int fd) {
    Control control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){&word, 1},
                             .msg_iovlen = 1,
                             .msg_control = fd < 0 ? NULL : &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof control};
    return sendmsg(session, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

char session_receive(int session, int *fd) {
    char word = 0;
    Control control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&word, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    *fd = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(session, &message, MSG_CMSG_CLOEXEC)) == 1 &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return word;
}
