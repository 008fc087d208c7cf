/* Preloaded into a router, to fill its disk, fail or slow its syncs and set its clock without any privilege.
 * The test changes the switches at any time, through the file that APUS_TEST_SWITCHES names. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static volatile struct {
    int64_t disk_bytes, disk_error, sync_error, clock_seconds, sync_delay_us;
} *switches;
static __typeof__(&clock_gettime) real_clock_gettime;

__attribute__((constructor)) static void map_switches(void) {
    int file = REAL(open64)(getenv("APUS_TEST_SWITCHES"), O_RDONLY);
    switches = mmap(NULL, sizeof *switches, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    real_clock_gettime = REAL(clock_gettime);
}

static int64_t bytes_beside(const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    DIR *directory = opendir(dirname(copy));
    if (!directory) return 0;
    int64_t bytes = 0;
    struct stat file;
    for (struct dirent *entry; (entry = readdir(directory));)
        if (fstatat(dirfd(directory), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode)) bytes += file.st_size;
    closedir(directory);
    return bytes;
}

/* The journal takes space only as whole new files, so that is where a full disk shows. */
int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (flags & O_CREAT && switches->disk_error && bytes_beside(path) >= switches->disk_bytes) {
        errno = switches->disk_error;
        return -1;
    }
    return REAL(open64)(path, flags, mode);
}

int fdatasync(int file) {
    if (switches->sync_delay_us) usleep(switches->sync_delay_us);
    if (!switches->sync_error) return REAL(fdatasync)(file);
    errno = switches->sync_error;
    return -1;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = real_clock_gettime(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += switches->clock_seconds;
    return result;
}
