# `make` builds the command and the Lua module into build/. It never installs anything.
# `make demo`, `test`, `stress` and `bench` first install the Debian packages that they lack.
BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto
LUA_CFLAGS ?= $(shell pkg-config --cflags lua5.4)
LUA_LIBS ?= $(shell pkg-config --libs lua5.4)
BUSTED ?= lua5.4 "$$(command -v busted)"
SECONDS ?= 5

PACKAGES = gcc libc6-dev pkg-config libev-dev liblua5.4-dev lua5.4
test: PACKAGES += libcmocka-dev lua-busted lua-penlight lua-socket lua-cjson lua-filesystem
bench: PACKAGES += lua-luv $(if $(shell command -v javac),,default-jdk-headless)

FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -fPIC -fvisibility=hidden -fno-plt
LIBS = -lev -lm
LINK = $(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
CORE := $(call objects,$(wildcard core/*.c))
COMMAND := $(call objects,$(wildcard host/command/*.c))
HOST := $(filter-out $(COMMAND),$(call objects,$(wildcard host/*/*.c)))
ANALYSIS := $(call objects,$(wildcard $(patsubst %,host/%/*.c,base code copy placement)))

TESTS := $(patsubst spec/%.c,$(BUILD)/%,$(wildcard spec/core/*_test.c))
STRESS := $(patsubst spec/%.c,$(BUILD)/%,$(wildcard spec/stress/*.c))
SUPPORT := $(patsubst spec/%.c,$(BUILD)/%.so,$(wildcard spec/support/*.c))

.PHONY: all clean demo test stress bench run-demo run-test run-stress run-bench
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
	$(LINK) $^ $(LUA_LIBS) $(LIBS) -o $@

# The interpreter supplies Lua. nodelete keeps the code mapped for a worker that outlives lua_close.
$(BUILD)/lua/sched.so: $(HOST) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete,-Bsymbolic $^ $(LIBS) -o $@

$(BUILD)/obj/spec/support/%.o: FLAGS += -fvisibility=default
$(SUPPORT): $(BUILD)/%.so: $(BUILD)/obj/spec/%.o $(ANALYSIS)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-Bsymbolic $^ -lm -o $@

$(TESTS): LIBS += -lcmocka
$(TESTS) $(STRESS) $(BUILD)/bench/c_api: $(BUILD)/%: $(BUILD)/obj/spec/%.o $(CORE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

# A second make, so that even under -j nothing is compiled before the packages are there.
demo test stress bench:
	@sh .ci/install-packages $(PACKAGES)
	@$(MAKE) --no-print-directory run-$@

run-test run-stress: export SCHED = $(abspath $(BUILD))/sched
run-test run-stress: export LUA_CPATH = $(abspath $(BUILD))/lua/?.so;$(abspath $(BUILD))/support/?.so;;

run-demo: all
	$(BUILD)/sched docs/examples/demo.lua

run-test: all $(TESTS) $(SUPPORT)
	@status=0; \
	for test in $(TESTS); do $$test || status=1; done; \
	$(BUSTED) $(ARGS) && exit $$status

run-stress: all $(STRESS)
	@status=0; \
	for test in $(STRESS) $(patsubst %,"$(BUILD)/sched %",$(wildcard spec/stress/*.lua)); do \
		echo "$$test $(SECONDS)"; $$test $(SECONDS) || { echo "failed: $$test"; status=1; }; \
	done; exit $$status

run-bench: all $(BUILD)/bench/c_api
	lua5.4 spec/bench/run.lua $(ARGS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
