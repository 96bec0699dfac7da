$(BUILD)/fuzz/crontab: FLAGS += $(LUA_CFLAGS)
$(BUILD)/fuzz/crontab: GLIB_LIBS += $(LUA_LIBS)
