#include "host/command/crontab.h"

#include "core/process/account.h"
#include "host/base/fields.h"
#include "host/base/memory.h"
#include "host/command/layout.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static const unsigned char READER[] = {
#include "lua/sched/crontab.inc"
};

static const unsigned char OWNERS[] = {
#include "lua/sched/crontab_owners.inc"
};

static const unsigned char SCRIPT[] = {
#include "lua/sched/crontab_command.inc"
};

static int free_account(lua_State *L) {
    struct account **account = lua_touserdata(L, 1);
    account_free(*account);
    *account = NULL;
    return 0;
}

static int find_user(lua_State *L) {
    static const struct box_type BOX = {free_account, 0};
    const char *name = lua_tostring(L, 1);
    struct account **account = box_scoped(L, sizeof(void *), &BOX);
    int error = account_find(name, account);
    if (error == ENOENT) return 0;
    if (error) return luaL_error(L, "cannot look a user up: %s", strerror(error));
    lua_newtable(L);
    set_text(L, "name", (*account)->entry.pw_name);
    set_text(L, "home", (*account)->entry.pw_dir);
    set_boolean(L, "is_ours", account_is_ours(*account));
    return 1;
}

/* As sched.CrontabRequest. */
static void push_request(lua_State *L, const struct invocation *invocation) {
    lua_newtable(L);
    for (int i = 0; i < invocation->crontabs; i++) {
        lua_pushstring(L, invocation->argv[invocation->script + i]);
        lua_rawseti(L, -2, i + 1);
    }
    set_boolean(L, "system", invocation->system);
    set_boolean(L, "check", invocation->command == COMMAND_CHECK_CRONTAB);
    set_text(L, "queue", invocation->queue);
    set_boolean(L, "is_root", geteuid() == 0);
    char folder[PATH_MAX];
    set_text(L, "folder", getcwd(folder, sizeof folder) ? folder : "/");
    struct utsname system;
    uname(&system);
    set_text(L, "machine", system.nodename);
    layout_load(L, OWNERS, sizeof OWNERS, "@crontab_owners.lua");
    lua_setfield(L, -2, "owners");
    layout_load(L, READER, sizeof READER, "@crontab.lua");
    lua_setfield(L, -2, "reader");
    lua_pushcfunction(L, find_user);
    lua_setfield(L, -2, "find_user");
}

/* A problem is raised from here, where it gets no traceback. */
static int call_script(lua_State *L) {
    layout_load(L, SCRIPT, sizeof SCRIPT, "@crontab_command.lua");
    push_request(L, lua_touserdata(L, lua_upvalueindex(1)));
    lua_call(L, 1, 1);
    return lua_isnil(L, -1) ? 0 : lua_error(L);
}

void crontab_push_script(lua_State *L, const struct invocation *invocation) {
    lua_pushlightuserdata(L, (void *)invocation);
    lua_pushcclosure(L, call_script, 1);
}
