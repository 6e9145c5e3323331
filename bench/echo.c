/* The floor: an epoll server that answers each read with fixed bytes. It parses nothing and checks
 * no peer. Usage: echo SOCKET REPLY */

#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int watch(int poller, int socket) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
    return epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const char *reply = argv[2];
    const ssize_t length = strlen(reply);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    signal(SIGPIPE, SIG_IGN);

    const int poller = epoll_create1(0), listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN) ||
        watch(poller, listener)) {
        perror("echo");
        return 1;
    }
    for (;;) {
        struct epoll_event events[128];
        const int count = epoll_wait(poller, events, 128, -1);
        for (int index = 0; index < count; index++) {
            const int ready = events[index].data.fd;
            char request[1024];
            if (ready == listener) {
                watch(poller, accept4(listener, NULL, NULL, SOCK_NONBLOCK));
            } else if (read(ready, request, sizeof request) <= 0 || write(ready, reply, length) != length) {
                close(ready);
            }
        }
    }
}
