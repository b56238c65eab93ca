/* Between root's keeper and cordon-standby: see daemon/keeper/standby.h. The keeper opens that
 * program as it starts, so the two are of one release. */
#pragma once

#define STANDBY_PROGRAM LIBEXEC_DIR "/cordon-standby"

/* The keeper sends two packets on the channel. The first is a command
 * (common/confine/spawn-body.h), with its standard descriptors and perhaps one to keep. The second
 * is its start signal.
 *
 * The successor is a file in memory, in which the kernel notes the id of the command's process
 * before that runs. So the keeper learns it however the standby ends. Until then it holds 0, and
 * STANDBY_IS_READY once nothing but that step can fail. */
enum { STANDBY_SUCCESSOR = 15, STANDBY_CHANNEL };
enum { STANDBY_IS_READY = -1 };
enum { STANDBY_COMMAND_BYTES_MAX = 64 * 1024 };

#define NO_TASK_LEFT                                                                               \
    "the workspace is at its limit of tasks; end a command, restart it, or raise limits.tasks"
