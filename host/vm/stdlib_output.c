#include "host/vm/stdlib_output.h"

#include <stdio_ext.h>
#include <stdlib.h>

enum { OUT, ERR, STREAMS };
enum { LONGEST_WHOLE_LINE = 64 * 1024 };

struct destination {
    const struct vm *vm; /* or NULL */
    FILE *file;
};

struct line_streams {
    FILE *files[STREAMS];
    struct destination destinations[STREAMS];
    char buffers[STREAMS][LONGEST_WHOLE_LINE];
};

static ssize_t pass_on(void *cookie, const char *bytes, size_t size) {
    const struct destination *to = cookie;
    if (to->vm && to->vm->setup->copy_output) to->vm->setup->copy_output(to->vm, bytes, size);
    size_t written = fwrite(bytes, 1, size, to->file);
    return fflush(to->file) == 0 ? (ssize_t)written : 0;
}

FILE *stdlib_open_stream(lua_State *L, struct vm *vm, FILE *target) {
    if (!vm->streams) vm->streams = allocate(L, sizeof *vm->streams);
    int stream = target == stdout ? OUT : ERR;
    struct destination *to = &vm->streams->destinations[stream];
    *to = (struct destination){vm, target};
    FILE *file = fopencookie(to, "w", (cookie_io_functions_t){.write = pass_on});
    if (!file) raise_no_memory(L);
    setvbuf(file, vm->streams->buffers[stream], _IOLBF, LONGEST_WHOLE_LINE);
    return vm->streams->files[stream] = file;
}

void stdlib_flush_streams(struct vm *vm) {
    for (int i = 0; vm->streams && i < STREAMS; i++)
        if (__fpending(vm->streams->files[i])) fflush(vm->streams->files[i]);
}

void stdlib_close_streams(struct vm *vm) {
    for (int i = 0; vm->streams && i < STREAMS; i++)
        if (vm->streams->files[i]) fclose(vm->streams->files[i]);
    free(vm->streams);
    vm->streams = NULL;
}

int stdlib_print(lua_State *L) {
    int count = lua_gettop(L);
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (int i = 1; i <= count; i++) {
        if (i > 1) luaL_addchar(&line, '\t');
        luaL_tolstring(L, i, NULL);
        luaL_addvalue(&line);
    }
    luaL_addchar(&line, '\n');
    const struct vm *vm = vm_find(L);
    flockfile(stdout);
    if (vm && vm->streams) fflush(vm->streams->files[OUT]);
    pass_on(&(struct destination){vm, stdout}, luaL_buffaddr(&line), luaL_bufflen(&line));
    funlockfile(stdout);
    return 0;
}
