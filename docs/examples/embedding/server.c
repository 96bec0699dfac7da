/* A server whose commands are written in Lua by someone else. Whatever they do, it stays up.
 *     cc server.c $(pkg-config --cflags --libs lsched) && ./a.out server.lua
 * Type a command and its argument, such as "greet Ada"; or "reload" or "metrics". */
#include <lsched_lua.h>
#include <stdlib.h>

static void run_command(lsched_script *script, const char *name, const char *text) {
    struct lsched_value argument = lsched_string(text);
    struct lsched_reply reply;
    if (lsched_script_call(script, name, &argument, 1, 5 * LSCHED_SECOND, &reply) != LSCHED_CALL_OK)
        printf("error: %s\n", reply.error);
    else if (reply.count > 0 && reply.values[0].type == LSCHED_VALUE_STRING)
        puts(reply.values[0].string);
    else
        puts("done");
    lsched_script_free_reply(&reply);
}

static void print_metrics(lsched_script *script) {
    char *text = lsched_script_metrics(script);
    if (text) fputs(text, stdout);
    free(text);
}

int main(int argc, char **argv) {
    struct lsched_lua_config config = {
        .max_timeout = 500 * LSCHED_MILLISECOND,
        .memory_limit = 8 << 20,
        .omitted_libraries = LSCHED_LUA_OS | LSCHED_LUA_IO | LSCHED_LUA_PACKAGE | LSCHED_LUA_DEBUG,
        .omitted_features = LSCHED_LUA_EXEC | LSCHED_LUA_HTTP | LSCHED_LUA_QUEUE};
    lsched_script *script = lsched_script_start(argc > 1 ? argv[1] : "server.lua", &config);
    if (!script) return EXIT_FAILURE;

    for (char line[256]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        char name[64], text[256] = "";
        if (sscanf(line, "%63s %255[^\r\n]", name, text) < 1) continue;
        if (strcmp(name, "reload") == 0)
            puts(lsched_script_reload(script, LSCHED_SECOND) ? "reloaded" : "not reloaded");
        else if (strcmp(name, "metrics") == 0)
            print_metrics(script);
        else
            run_command(script, name, text);
    }
    return lsched_script_stop(script, LSCHED_SECOND) == LSCHED_SCRIPT_STUCK ? EXIT_FAILURE
                                                                            : EXIT_SUCCESS;
}
