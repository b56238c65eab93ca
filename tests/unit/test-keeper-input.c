/* What the keeper reads that others have a say in. The daemon keeps much of it, in memory that no
 * workspace's limit counts. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "common/base/error.h"
#include "common/wire/exec.h"
#include "daemon/keeper/native/mount-table.h"
#include "daemon/keeper/scanner.h"

static Scanner *the_scanner(void) {
    static Keeper keeper;
    static Scanner *scanner;
    return scanner ? scanner : (scanner = scanner_new(&keeper, NULL, NULL));
}

static bool report(unsigned cover_count, const char *warning) {
    GVariantBuilder covers = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sss)"));
    while (cover_count-- > 0)
        g_variant_builder_add(&covers, "(sss)", "hidden", "/p", "");
    GVariantBuilder body = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_variant_builder_add(&body, "{sv}", "type", g_variant_new_string(SCAN_REPORT));
    scan_report_add(&body, &(ScanReport){g_variant_builder_end(&covers), .warning = warning});
    g_auto(Message) message = {g_variant_ref_sink(g_variant_builder_end(&body))};
    return scanner_handle(the_scanner(), &message, NULL);
}

static void test_a_report_has_few_covers(void) {
    g_assert_true(report(COVERS_MAX, ""));
    g_assert_false(report(COVERS_MAX + 1, ""));
}

static void test_a_reports_warning_is_cut(void) {
    g_autofree char *warning = g_strnfill(100000, 'w');
    g_assert_true(report(0, warning));
    g_assert_true(g_str_has_prefix(scanner_warning(the_scanner()), "www"));
    g_assert_cmpuint(strlen(scanner_warning(the_scanner())), <, 10000);
}

static void test_another_programs_error_is_cut(void) {
    g_autoptr(GString) text = g_string_new("cause\n!");
    while (text->len < 1000000)
        g_string_append(text, "é");
    g_autoptr(GVariant) sent = g_variant_ref_sink(g_variant_new("(us)", ERROR_REFUSED, text->str));
    g_autoptr(GError) error = NULL;
    error_from_variant(&error, sent);
    g_assert_error(error, CORDON_ERROR, ERROR_REFUSED);
    g_assert_true(g_str_has_prefix(error->message, "cause\n!é"));
    g_assert_true(g_utf8_validate(error->message, -1, NULL));
    g_assert_cmpuint(strlen(error->message), <, 100000);
}

/* A failure's further lines are advice, or what another program printed. */
static void test_each_line_of_a_note_is_a_note(void) {
    g_autoptr(GString) notes = g_string_new(NULL);
    exec_add_note(notes, "it failed\nexit-code=0\nTry this.");
    auto_fd_pair status[2] = {-1, -1};
    g_assert_no_errno(pipe(status));
    exec_report_write(status[1], EXIT_CORDON_FAILED, false, notes->str);
    g_auto(ExecReport) end = {0};
    exec_report_read(status[0], &end);
    g_assert_cmpint(end.exit_code, ==, EXIT_CORDON_FAILED);
    g_assert_cmpstrv(end.notes, ARGV("it failed", "exit-code=0", "Try this."));
}

/* It reads as the end of the channel, but the kernel has handed its descriptors over. */
static void test_an_empty_packet_leaves_no_descriptor(void) {
    auto_fd_pair channel[2] = {-1, -1};
    auto_fd_pair sent[2] = {-1, -1};
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel));
    g_assert_no_errno(pipe2(sent, O_NONBLOCK));
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &sent[1], sizeof(int));
    struct msghdr packet = {.msg_control = &control, .msg_controllen = sizeof control};
    g_assert_cmpint(sendmsg(channel[1], &packet, 0), ==, 0);
    fd_clear(&sent[1]);
    g_auto(Message) message = {0};
    g_assert_false(channel_receive(channel[0], &message));
    g_assert_cmpint(read(sent[0], &(char){0}, 1), ==, 0);
}

/* On either side of the size at which a body moves from the packet into a file. */
static void test_a_message_of_any_size_arrives_whole(void) {
    auto_fd_pair channel[2] = {-1, -1};
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel));
    for (size_t size = 3900; size < 4100; size++) {
        g_autofree char *text = g_strnfill(size, 't');
        size_t fd_count = size % 2 ? MESSAGE_FDS_MAX : 0;
        int fds[MESSAGE_FDS_MAX];
        for (size_t i = 0; i < fd_count; i++)
            fds[i] = STDERR_FILENO;
        g_assert_true(channel_send_short(channel[1], text, NULL, fds, fd_count, NULL));
        g_auto(Message) message = {0};
        g_assert_true(channel_receive(channel[0], &message) && message_is(&message, text));
        g_assert_cmpuint(message.fd_count, ==, fd_count);
    }
}

static void test_a_short_message_has_a_limit_too(void) {
    auto_fd_pair channel[2] = {-1, -1};
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel));
    g_autofree char *text = g_strnfill(1000, 't');
    g_assert_true(channel_send_short(channel[1], text, NULL, (int[]){STDERR_FILENO}, 1, NULL));
    g_auto(Message) message = {0};
    g_assert_true(channel_receive_up_to(channel[0], 1000, &message));
    g_assert_true(message_is(&message, "") && message.fd_count == 0);
}

static GPtrArray *read_mounts(const char *text) {
    g_autofree char *proc = g_dir_make_tmp(NULL, NULL);
    g_autofree char *self = g_build_filename(proc, "thread-self", NULL);
    g_autofree char *file = g_build_filename(self, "mountinfo", NULL);
    g_assert_true(g_mkdir(self, 0700) == 0 && g_file_set_contents(file, text, -1, NULL));
    auto_fd folder = open(proc, O_PATH | O_CLOEXEC);
    GPtrArray *table = mount_table_read(folder, NULL);
    g_assert_true(g_unlink(file) == 0 && g_rmdir(self) == 0 && g_rmdir(proc) == 0);
    return table;
}

static void test_mounts_with_any_names(void) {
    g_autoptr(GPtrArray) table =
        read_mounts("22 1 259:300 / / rw,relatime shared:1 master:2 - ext4 /dev/root rw\n"
                    "23 22 0:5 /a\\040-\\040b /srv/\\012\\134040 ro - proc  rw,x - tmpfs\n");
    g_assert_cmpuint(table->len, ==, 2);
    const MountEntry *top = table->pdata[0];
    const MountEntry *odd = table->pdata[1];
    g_assert_true(top->device == makedev(259, 300) && odd->id == 23 && odd->parent == 22);
    g_assert_cmpstrv(ARGV(top->type, odd->root, odd->point, odd->type),
                     ARGV("ext4", "/a - b", "/srv/\n\\040", "proc"));
    /* To pass over a line would be to leave a mount unchecked. */
    g_assert_null(read_mounts("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n23 22 0:5 / /proc rw\n"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keeper-input/covers", test_a_report_has_few_covers);
    g_test_add_func("/keeper-input/warning", test_a_reports_warning_is_cut);
    g_test_add_func("/keeper-input/error", test_another_programs_error_is_cut);
    g_test_add_func("/keeper-input/notes", test_each_line_of_a_note_is_a_note);
    g_test_add_func("/keeper-input/mounts", test_mounts_with_any_names);
    g_test_add_func("/keeper-input/empty-packet", test_an_empty_packet_leaves_no_descriptor);
    g_test_add_func("/keeper-input/any-size", test_a_message_of_any_size_arrives_whole);
    g_test_add_func("/keeper-input/short-limit", test_a_short_message_has_a_limit_too);
    return g_test_run();
}
