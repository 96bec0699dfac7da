rockspec_format = "3.0"
package = "lua-sched"
version = "dev-1"

-- LuaRocks cannot fetch a relative URL: use `luarocks make` here, or the rockspecs of `make dist`.
source = { url = "git+file://." }

description = {
  summary = "Runs Lua functions after a delay or periodically, on a pool of threads",
  detailed = "Needs Lua 5.4.3 or a later 5.4 other than 5.4.5. Tested with 5.4.4, 5.4.6, 5.4.7 and 5.4.8.",
  license = "MIT",
}

supported_platforms = { "linux" }
-- LuaRocks knows a Lua only as "5.4", so the build checks the release.
dependencies = { "lua >= 5.4, < 5.5" }
external_dependencies = { LIBEV = { header = "ev.h" }, JANSSON = { header = "jansson.h" } }

build = {
  type = "make",
  build_target = "programs",
  build_variables = {
    -- A folder of its own, since these flags differ from plain make's.
    BUILD = "build/rock",
    CFLAGS = "-flto=auto $(CFLAGS)",
    CPPFLAGS = "-I$(LIBEV_INCDIR) -I$(JANSSON_INCDIR)",
    LDFLAGS = "-L$(LIBEV_LIBDIR) -L$(JANSSON_LIBDIR)",
    LUA_CFLAGS = "-I$(LUA_INCDIR)",
  },
  -- The other modules are built only where their libraries are, so make knows best what to install.
  install_target = "install-optional",
  install_variables = { BUILD = "build/rock", LIBDIR = "$(LIBDIR)" },
  install = {
    lib = { sched = "build/rock/lua/sched.so" },
    bin = { sched = "build/rock/sched" },
  },
  copy_directories = {},
}
