/* File systems and devices that a test mounts or makes for itself, in a namespace of its own. */
#include "../linux/linux.h"
#include "blocks.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/loop.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static struct scratch folder;
static struct op op;

static const char *inside(const char *name)
{
    static char paths[4][600];
    static size_t count;
    char *path = paths[count++ % COUNT_OF(paths)];
    snprintf(path, sizeof paths[0], "%s/%s", folder.path, name);
    return path;
}

static void unmount(void)
{
    umount2(folder.path, MNT_DETACH);
    CHECK_CALL(rmdir(folder.path));
}

static void mount_or_skip(const char *type, const char *path, const char *options)
{
    if (mount("test", path, type, 0, options)) {
        unmount();
        SKIP("this process may not mount that kind of file system");
    }
}

/* Puts a small tmpfs on `folder`. */
static void mount_memory(void)
{
    enter_namespace(CLONE_NEWNS);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
        SKIP("this process may not mount a file system");
    snprintf(folder.path, sizeof folder.path, "%s/%s", temporary_folder(), unique_name());
    CHECK_CALL(mkdir(folder.path, 0700));
    mount_or_skip("tmpfs", folder.path, "size=8m");
}

static uint64_t space_used(berth_port *port)
{
    berth_space_info space;
    AWAIT_OK(&op, berth_file_space(port, op_ticket(&op), NULL, folder.path, &space));
    CHECK_EQ(space.total, 8 * MIB);
    return space.total - space.free;
}

TEST(file_systems, space_is_really_reserved_and_freed)
{
    SKIP_UNDER_GVISOR("its tmpfs has no holes");
    mount_memory();
    berth_port *port = port_with_workers(1);
    berth_handle *file = file_open(port, inside("file"), READ_WRITE | BERTH_FILE_CREATE);
    AWAIT_STATUS(&op, berth_file_reserve(file, op_ticket(&op), 0, 9 * MIB), BERTH_DISK_FULL);
    CHECK(space_used(port) == 0 && file_size(file) == 0);
    AWAIT_OK(&op, berth_file_reserve(file, op_ticket(&op), 0, 6 * MIB));
    CHECK_EQ(space_used(port), 6 * MIB);
    AWAIT_OK(&op, berth_file_zero(file, op_ticket(&op), 0, 6 * MIB));
    AWAIT_STATUS(&op, berth_file_copy(port, op_ticket(&op), NULL, inside("file"), inside("copy")),
                 BERTH_DISK_FULL);
    CHECK_STATUS(file_try_open(port, inside("copy"), BERTH_FILE_READ).status, BERTH_NOT_FOUND);
    AWAIT_OK(&op, berth_file_punch_hole(file, op_ticket(&op), MIB, 4 * MIB));
    CHECK_EQ(space_used(port), 2 * MIB);
    AWAIT_OK(&op, berth_file_copy(port, op_ticket(&op), NULL, inside("file"), inside("copy")));
    CHECK(op.result.bytes == 6 * MIB && space_used(port) == 4 * MIB);
    CHECK_OK(berth_port_destroy(port));
    unmount();
}

TEST(file_systems, copies_cross_from_one_to_another)
{
    mount_memory();
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    berth_handle *from = scratch_create(port, &scratch, 2 * MIB + 1);
    berth_handle *to = file_open(port, inside("range"), READ_WRITE | BERTH_FILE_CREATE);
    AWAIT_OK(&op, berth_file_copy_range(to, op_ticket(&op), 0, from, 0, GIB));
    file_check(to, 2 * MIB + 1, 0);
    AWAIT_OK(&op, berth_file_copy(port, op_ticket(&op), NULL, scratch.path, inside("copy")));
    file_check(file_open(port, inside("copy"), BERTH_FILE_READ), 2 * MIB + 1, 0);
    scratch_finish(port, &scratch);
    unmount();
}

TEST(file_systems, transfers_work_in_memory_and_on_overlayfs)
{
    mount_memory();
    static const char *const layers[] = {"lower", "upper", "work", "merged"};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        CHECK_CALL(mkdir(inside(layers[i]), 0700));
    CHECK_CALL(chdir(folder.path));
    mount_or_skip("overlay", "merged", "lowerdir=lower,upperdir=upper,workdir=work");
    CHECK_CALL(chdir("/"));
    berth_port *port = port_with_workers(2);
    for (int i = 0; i < 2; i++) {
        set_environment("TMPDIR", inside(i ? "merged" : "work"));
        struct blocks blocks = blocks_open(port, 500, 0);
        blocks_check(&blocks);
    }
    CHECK_OK(berth_port_destroy(port));
    unmount();
}

/* A FUSE server with one file. While `holding`, it answers a request only after a rise of `passes`.
 */
static struct {
    int device;
    atomic_bool holding;
    struct latch held, passes;
} server;

static size_t answer(const struct fuse_in_header *request, void *reply, int32_t *error)
{
    struct fuse_attr about = {
        .ino = request->nodeid, .nlink = 1, .size = 4, .mode = S_IFREG | 0644};
    switch (request->opcode) {
    case FUSE_INIT:
        *(struct fuse_init_out *)reply =
            (struct fuse_init_out){.major = 7, .minor = 31, .max_write = 4096};
        return sizeof(struct fuse_init_out);
    case FUSE_LOOKUP:
        about.ino = 2;
        *(struct fuse_entry_out *)reply = (struct fuse_entry_out){
            .nodeid = 2, .entry_valid = 3600, .attr_valid = 3600, .attr = about};
        return sizeof(struct fuse_entry_out);
    case FUSE_GETATTR:
        about.mode = request->nodeid == FUSE_ROOT_ID ? S_IFDIR | 0755 : about.mode;
        *(struct fuse_attr_out *)reply = (struct fuse_attr_out){.attr_valid = 3600, .attr = about};
        return sizeof(struct fuse_attr_out);
    case FUSE_OPEN:
    case FUSE_OPENDIR:
        return sizeof(struct fuse_open_out);
    case FUSE_STATFS:
        return sizeof(struct fuse_statfs_out);
    case FUSE_READ:
        traffic_write(reply, 4, 0);
        return 4;
    case FUSE_FLUSH:
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
        return 0;
    default:
        *error = -ENOSYS;
        return 0;
    }
}

static void serve(void *unused)
{
    (void)unused;
    static uint64_t bytes[FUSE_MIN_READ_BUFFER];
    const struct fuse_in_header *request = (const void *)bytes;
    while (read(server.device, bytes, sizeof bytes) > 0) {
        uint32_t kind = request->opcode;
        if (server.holding && (kind == FUSE_OPEN || kind == FUSE_READ || kind == FUSE_FLUSH))
            LATCH_AWAIT(&server.passes, latch_raise(&server.held));
        uint64_t reply[64] = {0};
        struct fuse_out_header head = {.unique = request->unique};
        size_t size = answer(request, reply, &head.error);
        head.len = (uint32_t)(sizeof head + size);
        if (kind != FUSE_FORGET && kind != FUSE_BATCH_FORGET &&
            writev(server.device, (struct iovec[]){{&head, sizeof head}, {reply, size}}, 2) < 0)
            CHECK(errno == ENOENT || errno == ENODEV);
    }
}

/* A starting call that waited for the server would never have returned. */
static void pass_request(berth_status started)
{
    CHECK_OK(started);
    LATCH_AWAIT(&server.held, latch_count(&server.passes) + 1);
    latch_raise(&server.passes);
}

static void use_served_file(berth_port *port)
{
    char data[4];
    berth_handle *directory = file_open(port, inside("served"), BERTH_FILE_DIRECTORY);
    berth_handle *above = file_open(port, folder.path, BERTH_FILE_DIRECTORY);
    close_and_wait(file_open(port, inside("served/file"), BERTH_FILE_READ)); /* now it is cached */
    server.holding = true;
    pass_request(
        berth_file_open(port, op_ticket(&op), NULL, inside("served/file"), BERTH_FILE_READ));
    berth_handle *file = op_await(&op).opened;
    pass_request(berth_file_read(file, op_ticket(&op), data, sizeof data, 0));
    CHECK_EQ(op_await(&op).bytes, 4);
    pass_request(berth_close(file, op_ticket(&op)));
    CHECK_OK(op_await(&op).status);
    pass_request(berth_file_open_in(directory, op_ticket(&op), "file"));
    pass_request(berth_close(op_await(&op).opened, NULL));
    pass_request(berth_file_open_in(above, op_ticket(&op), "served/file"));
    CHECK_OK(op_await(&op).status);
    server.holding = false;
}

TEST(file_systems, no_call_waits_for_a_file_server)
{
    SKIP_UNDER_GVISOR("it has no FUSE");
    mount_memory();
    CHECK_CALL(mkdir(inside("served"), 0700));
    server.device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    char options[96];
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%u,group_id=%u", server.device,
             getuid(), getgid());
    mount_or_skip("fuse", inside("served"), options);
    struct thread *serving = thread_start(serve, NULL);
    berth_port *port = port_with_workers(1);
    use_served_file(port);
    CHECK_OK(berth_port_destroy(port));
    CHECK_CALL(umount2(inside("served"), MNT_FORCE | MNT_DETACH));
    thread_join(serving);
    unmount();
}

/* The device goes when the descriptor that this gives is closed. */
static int loop_device_over(int file, char path[32], uint32_t sector)
{
    int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    struct loop_config wanted = {
        .fd = (uint32_t)file, .block_size = sector, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    int device = -1;
    for (long number;
         device < 0 && (number = syscall(SYS_ioctl, control, LOOP_CTL_GET_FREE)) >= 0;) {
        snprintf(path, 32, "/dev/loop%ld", number);
        device = open(path, O_RDWR | O_CLOEXEC);
        if (syscall(SYS_ioctl, device, LOOP_CONFIGURE, &wanted) == 0)
            break;
        bool taken_meanwhile = errno == EBUSY;
        close(device);
        device = -1;
        if (!taken_meanwhile)
            break;
    }
    close(control);
    return device;
}

TEST(file_systems, block_device_opens_only_on_request)
{
    enum { COUNT = 300, SECTOR = 1024 };
    berth_port *port = port_with_workers(1);
    struct blocks blocks = blocks_open(port, COUNT, 0);
    berth_handle *image = blocks.file;
    char path[32];
    int device = loop_device_over(descriptor_of(image), path, SECTOR);
    if (device < 0) {
        CHECK_OK(berth_port_destroy(port));
        blocks_free(&blocks);
        SKIP("this process may not make a loop device");
    }
    CHECK_STATUS(file_try_open(port, path, BERTH_FILE_READ).status, BERTH_NOT_SUPPORTED);
    CHECK_STATUS(file_try_open(port, "/dev/null", BERTH_FILE_READ | BERTH_FILE_DEVICE).status,
                 BERTH_NOT_SUPPORTED);
    berth_completion opening = file_try_open(port, path, READ_WRITE | BERTH_FILE_DEVICE);
    CHECK_OK(opening.status);
    blocks.file = opening.opened;
    CHECK(opening.bytes == COUNT * BLOCK && file_size(blocks.file) == COUNT * BLOCK);
    CHECK_EQ(berth_file_alignment(blocks.file), SECTOR);
    CHECK_STATUS(file_try_open(port, path, READ_WRITE | BERTH_FILE_DEVICE).status, BERTH_IN_USE);
    uint64_t last = (COUNT - 1) * BLOCK;
    CHECK_EQ(
        AWAIT_OK(&op, berth_file_read(blocks.file, op_ticket(&op), blocks.data, 2 * BLOCK, last))
            .bytes,
        BLOCK);
    AWAIT_STATUS(&op, berth_file_write(blocks.file, op_ticket(&op), blocks.data, 2 * BLOCK, last),
                 BERTH_DISK_FULL);
    blocks_check(&blocks);
    AWAIT_OK(&op, berth_file_flush_data(blocks.file, op_ticket(&op)));
    file_check(image, COUNT * BLOCK, 0);
    CHECK_OK(berth_port_destroy(port));
    close(device);
}
