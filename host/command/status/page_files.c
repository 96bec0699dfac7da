#include "host/command/status/page_files.h"

#include <string.h>

static const struct {
    const char *path;
    const unsigned char *text;
} FILES[] = {
#include "host/command/status/page.inc"
};

static const char *type_of(const char *path) {
    const char *ending = strrchr(path, '.');
    if (strcmp(ending, ".js") == 0) return "text/javascript; charset=utf-8";
    return strcmp(ending, ".css") == 0 ? "text/css; charset=utf-8" : "text/html; charset=utf-8";
}

struct page_file page_files_find(const char *path) {
    if (strcmp(path, "/") == 0) path = "/page/index.html";
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++)
        if (strcmp(path, FILES[i].path) == 0)
            return (struct page_file){(const char *)FILES[i].text, type_of(path)};
    return (struct page_file){0};
}
