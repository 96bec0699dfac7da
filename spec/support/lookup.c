/* Preloaded, this answers every name lookup without asking a name server. "absent.test" does not
 * exist, "stuck.test" makes the file "stuck" and never returns, and any other name is 127.0.0.1.
 * Like a real lookup, each takes a while and needs a descriptor. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    if (strcmp(name, "absent.test") == 0) return EAI_NONAME;
    if (strcmp(name, "stuck.test") == 0)
        for (close(creat("stuck", 0600));;) pause();
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return EAI_SYSTEM;
    usleep(2000);
    close(fd);
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real("127.0.0.1", service, hints, found);
}
