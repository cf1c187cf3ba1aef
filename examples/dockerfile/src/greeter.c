/* Answers every HTTP request on port 8080 with the text of one file. */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void stop(int number) { _exit(0); }

int main(int argc, char **argv) {
    char text[4096], request[4096];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        perror("greeter needs a file to serve");
        return 1;
    }
    int size = fread(text, 1, sizeof text, file);

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8080)};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (struct sockaddr *)&address, sizeof address) || listen(server, 16)) {
        perror("greeter cannot listen");
        return 1;
    }
    signal(SIGTERM, stop);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        int client = accept(server, NULL, NULL);
        if (read(client, request, sizeof request) > 0)
            dprintf(client, "HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%.*s", size, size, text);
        close(client);
    }
}
