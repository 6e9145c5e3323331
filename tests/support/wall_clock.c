/* Preloaded into a process under test, this moves its wall clock and no other, as a sleep or a
 * step of the system's time does. The file that WALL_CLOCK_FILE names holds "+ N" to run N
 * milliseconds ahead, or "= N" to stand still at N. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char *path;

/* Read before main, since the program may clear its environment. */
__attribute__((constructor)) static void find_file(void) { path = getenv("WALL_CLOCK_FILE"); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (result != 0 || clock != CLOCK_REALTIME || !path) return result;

    char text[32] = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    if (length < 3) abort();

    long long nanos = atoll(text + 2) * 1000000;
    if (text[0] == '+') nanos += time->tv_sec * 1000000000LL + time->tv_nsec;
    time->tv_sec = nanos / 1000000000;
    time->tv_nsec = nanos % 1000000000;
    return 0;
}
