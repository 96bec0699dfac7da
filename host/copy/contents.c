#include "host/copy/contents.h"

#include "host/copy/library.h"

struct visitor {
    lua_State *L;
    contents_visit_fn *visit;
    void *context;
};

static void visit_and_pop(const struct visitor *visitor) {
    if (is_object(lua_type(visitor->L, -1))) visitor->visit(visitor->L, visitor->context);
    lua_pop(visitor->L, 1);
}

static void take_from(const struct visitor *visitor, lua_State *thread) {
    lua_xmove(thread, visitor->L, 1);
    visit_and_pop(visitor);
}

/* A thread that is running, or has resumed another, is the script itself. */
static void visit_thread(const struct visitor *visitor, lua_State *thread) {
    lua_Debug frame;
    if (thread == visitor->L) return;
    if (lua_status(thread) == LUA_OK && lua_getstack(thread, 0, &frame)) return;
    if (!lua_checkstack(thread, 2)) raise_no_memory(visitor->L);
    for (int index = lua_gettop(thread); index > 0; index--) {
        lua_pushvalue(thread, index);
        take_from(visitor, thread);
    }
    for (int level = 0; lua_getstack(thread, level, &frame); level++) {
        lua_getinfo(thread, "f", &frame);
        take_from(visitor, thread);
        for (int n = 1; lua_getlocal(thread, &frame, n); n++) take_from(visitor, thread);
        for (int n = -1; lua_getlocal(thread, &frame, n); n--) take_from(visitor, thread);
    }
}

void contents_each(lua_State *L, int index, struct allowance *allowance, contents_visit_fn *visit,
                   void *context) {
    const struct visitor visitor = {L, visit, context};
    index = lua_absindex(L, index);
    switch (lua_type(L, index)) {
    case LUA_TTABLE:
        if (lua_getmetatable(L, index)) visit_and_pop(&visitor);
        allowance_spend_on_table(L, allowance, index, 1);
        for (lua_pushnil(L); lua_next(L, index);) {
            visit_and_pop(&visitor);
            if (is_object(lua_type(L, -1))) visit(L, context);
        }
        break;
    case LUA_TFUNCTION:
        for (int n = 1; lua_getupvalue(L, index, n); n++) visit_and_pop(&visitor);
        break;
    case LUA_TUSERDATA:
        for (int n = 1; lua_getiuservalue(L, index, n) != LUA_TNONE; n++) visit_and_pop(&visitor);
        lua_pop(L, 1);
        break;
    case LUA_TTHREAD: visit_thread(&visitor, lua_tothread(L, index)); break;
    default: break;
    }
}
