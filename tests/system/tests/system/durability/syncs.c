// Preloaded into a host, this makes its syncs and reads follow the plan in the file that $SYNC_PLAN names:
//
//   skip PART        syncs of paths that hold PART do nothing
//   fail PART        they fail with EIO
//   unreadable PART  reads of them fail with EIO, if they are for more than a page
//   stop PART COUNT  the process stops at the COUNTth of them, with a random half of that file written out
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static atomic_int syncs_seen;

static void write_out_half(int file, unsigned seed) {
    struct stat status;
    if (fstat(file, &status) != 0) return;
    for (off_t place = 0; place < status.st_size; place += PAGE_BYTES) {
        if (rand_r(&seed) % 2 == 0) continue;
        syscall(SYS_sync_file_range, file, place, (off_t)PAGE_BYTES, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    }
}

struct plan {
    char verb[16];
    int count;
};

// The verb is empty if the plan is not about this file.
static struct plan plan_for(int file) {
    struct plan plan = {"", 0};
    char part[64] = "", link[32], path[PATH_MAX] = "";
    FILE *text = fopen(getenv("SYNC_PLAN"), "re");
    if (text == NULL) abort();
    int words = fscanf(text, "%15s %63s %d", plan.verb, part, &plan.count);
    fclose(text);
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (words < 2 || readlink(link, path, sizeof path - 1) < 0 || strstr(path, part) == NULL) plan.verb[0] = 0;
    return plan;
}

static int fail(void) {
    errno = EIO;
    return -1;
}

static int sync_as_planned(long call, int file) {
    struct plan plan = plan_for(file);
    if (strcmp(plan.verb, "skip") == 0) return 0;
    if (strcmp(plan.verb, "fail") == 0) return fail();
    if (strcmp(plan.verb, "stop") == 0 && ++syncs_seen == plan.count) {
        write_out_half(file, getpid());
        raise(SIGSTOP);
    }
    return syscall(call, file);
}

static int is_unreadable(int file, size_t length) {
    return length > PAGE_BYTES && strcmp(plan_for(file).verb, "unreadable") == 0;
}

ssize_t read(int file, void *bytes, size_t length) {
    return is_unreadable(file, length) ? fail() : syscall(SYS_read, file, bytes, length);
}

ssize_t pread64(int file, void *bytes, size_t length, off64_t place) {
    return is_unreadable(file, length) ? fail() : syscall(SYS_pread64, file, bytes, length, place);
}

int fsync(int file) { return sync_as_planned(SYS_fsync, file); }

int fdatasync(int file) { return sync_as_planned(SYS_fdatasync, file); }

// sled calls this. It promises nothing, but a loop device, having no cache to lose, would keep what it writes out.
int sync_file_range(int file, off64_t place, off64_t length, unsigned flags) {
    (void)file, (void)place, (void)length, (void)flags;
    return 0;
}
