/* Joins a TCP connection to this process's input and output, until either side ends.
 * It is one process, so that the server, as PID 1, is left no orphan to reap. */
#include "agent.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int connected(const char *host, int port) {
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    bool is_four = inet_pton(AF_INET, host, &four.sin_addr) == 1;
    if (!is_four && inet_pton(AF_INET6, host, &six.sin6_addr) != 1) return -1;
    int server = socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM, 0);
    struct sockaddr *address = is_four ? (struct sockaddr *)&four : (struct sockaddr *)&six;
    return connect(server, address, is_four ? sizeof four : sizeof six) ? -1 : server;
}

int relay(const char *host, const char *port) {
    static char data[1 << 16];
    int server = connected(host, atoi(port));
    if (server < 0 || write(STDOUT_FILENO, "+", 1) != 1) return 0;
    for (;;) {
        struct pollfd ends[] = {{server, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
        poll(ends, 2, -1);
        ssize_t size = read(ends[0].revents ? server : STDIN_FILENO, data, sizeof data);
        if (size <= 0) return 0;
        /* A server may answer and hang up before it has read everything, and that answer still counts. */
        if (!ends[0].revents) send(server, data, size, MSG_NOSIGNAL);
        else if (write(STDOUT_FILENO, data, size) != size) return 0;
    }
}
