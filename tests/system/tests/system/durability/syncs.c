// Preloaded into a host, this makes its syncs follow the plan in the file that $SYNC_PLAN names:
//
//   skip PART        syncs of paths that hold PART do nothing
//   fail PART        they fail with EIO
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

static int sync_as_planned(long call, int file) {
    char verb[8] = "", part[64] = "", link[32], path[PATH_MAX] = "";
    int count = 0;
    FILE *plan = fopen(getenv("SYNC_PLAN"), "re");
    if (plan == NULL) abort();
    int words = fscanf(plan, "%7s %63s %d", verb, part, &count);
    fclose(plan);
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (words < 2 || readlink(link, path, sizeof path - 1) < 0 || strstr(path, part) == NULL) return syscall(call, file);

    if (strcmp(verb, "skip") == 0) return 0;
    if (strcmp(verb, "fail") == 0) {
        errno = EIO;
        return -1;
    }
    if (++syncs_seen == count) {
        write_out_half(file, getpid());
        raise(SIGSTOP);
    }
    return syscall(call, file);
}

int fsync(int file) { return sync_as_planned(SYS_fsync, file); }

int fdatasync(int file) { return sync_as_planned(SYS_fdatasync, file); }

// sled calls this. It promises nothing, but a loop device, having no cache to lose, would keep what it writes out.
int sync_file_range(int file, off64_t place, off64_t length, unsigned flags) {
    (void)file, (void)place, (void)length, (void)flags;
    return 0;
}
