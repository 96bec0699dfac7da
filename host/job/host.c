#include "host/job/host.h"

#include <stdlib.h>

static struct extension *find_extension(struct host *host, const struct extension_type *type) {
    struct extension *extension = host->extensions;
    while (extension && extension->type != type) extension = extension->next;
    return extension;
}

void *host_extension(struct host *host, const struct extension_type *type) {
    struct extension *extension = find_extension(host, type);
    if (extension) return extension;
    pthread_mutex_lock(&host->lock);
    if (!(extension = find_extension(host, type)) && (extension = calloc(1, type->size))) {
        *extension = (struct extension){type, host, host->extensions, PTHREAD_MUTEX_INITIALIZER};
        host->extensions = extension;
    }
    pthread_mutex_unlock(&host->lock);
    return extension;
}
