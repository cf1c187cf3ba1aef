/* Records the hosts that a program looks for in vain. A download that it can do without leaves no other trace. */
#include "../simulator.h"

#include <dlfcn.h>
#include <netdb.h>
#include <string.h>

EXPORTED int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    int status = real(host, port, hints, found);
    bool is_name = host && strchr(host, '.') && host[strspn(host, "0123456789.")];
    if (status && is_name && !(hints && hints->ai_flags & AI_NUMERICHOST)) record("host", "%s", host);
    return status;
}
