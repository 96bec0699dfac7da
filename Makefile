# `make` builds the command and the Lua module into build/. It never installs anything.
BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto
LUA_CFLAGS ?= $(shell pkg-config --cflags lua5.4)
LUA_LIBS ?= $(shell pkg-config --libs lua5.4)

FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -fPIC -fvisibility=hidden -fno-plt
LIBS = -lev -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
CORE := $(call objects,$(wildcard core/*.c))
COMMAND := $(call objects,$(wildcard host/command/*.c))
HOST := $(filter-out $(COMMAND),$(call objects,$(wildcard host/*/*.c)))

.PHONY: all clean
all: $(BUILD)/sched $(BUILD)/lua/sched.so

$(BUILD)/obj/core/%.o: core/%.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -Icore -Ihost -I$(BUILD)/obj $(LUA_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.inc: %.lua
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/obj/host/command/check.o: $(BUILD)/obj/lua/sched/report.inc

$(BUILD)/sched: $(COMMAND) $(HOST) $(CORE)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LUA_LIBS) $(LIBS) -o $@

# The interpreter supplies Lua. nodelete keeps the code mapped for a worker that outlives lua_close.
$(BUILD)/lua/sched.so: $(HOST) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,-Bsymbolic $^ $(LIBS) -o $@

$(BUILD)/bench/c_api: $(call objects,spec/bench/c_api.c) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
