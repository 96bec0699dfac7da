/* A 60 Hz game loop that owns its Lua state and gives scripts 4 ms of each frame.
 *     cc game.c $(pkg-config --cflags --libs lsched) && ./a.out game.lua */
#include <lsched_lua.h>
#include <lualib.h>
#include <stdlib.h>
#include <time.h>

enum { ENTITIES = 10000 };

struct world {
    lua_Integer position[ENTITIES];
    long moves;
    bool over;
};

/* These two touch the world without a lock, so they exist only in the game's own state. */
static int move_entity(lua_State *L) {
    struct world *world = lsched_lua_context(L);
    lua_Integer entity = luaL_checkinteger(L, 1);
    luaL_argcheck(L, entity >= 1 && entity <= ENTITIES, 1, "no such entity");
    world->moves++;
    lua_pushinteger(L, world->position[entity - 1] += luaL_checkinteger(L, 2));
    return 1;
}

static int end_game(lua_State *L) {
    ((struct world *)lsched_lua_context(L))->over = true;
    return 0;
}

/* A pure function, which any worker may call. */
static int terrain_cost(lua_State *L) {
    lua_pushinteger(L, (luaL_checkinteger(L, 1) * 7 + luaL_checkinteger(L, 2) * 13) % 9 + 1);
    return 1;
}

int main(int argc, char **argv) {
    static struct world world;
    static const luaL_Reg anywhere[] = {{"terrain_cost", terrain_cost}, {NULL, NULL}};
    static const luaL_Reg at_home[] = {
        {"move_entity", move_entity}, {"end_game", end_game}, {NULL, NULL}};
    struct lsched_lua_config config = {
        .functions = anywhere, .home_functions = at_home, .context = &world};

    lua_State *L = luaL_newstate();
    if (!L) return EXIT_FAILURE;
    luaL_openlibs(L);
    if (lsched_lua_attach(L, &config) != LSCHED_OK) return EXIT_FAILURE;
    if (luaL_dofile(L, argc > 1 ? argv[1] : "game.lua") != LUA_OK) {
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
        return EXIT_FAILURE;
    }

    struct timespec frame;
    for (clock_gettime(CLOCK_MONOTONIC, &frame); !world.over;) {
        lsched_lua_poll(L, 4 * LSCHED_MILLISECOND);
        frame.tv_nsec += LSCHED_SECOND / 60;
        frame.tv_sec += frame.tv_nsec / LSCHED_SECOND;
        frame.tv_nsec %= LSCHED_SECOND;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &frame, NULL);
    }
    lua_close(L);
    printf("%ld moves\n", world.moves);
    return EXIT_SUCCESS;
}
