# `make` builds the command, the Lua module and the libraries into build/. It installs nothing.
# `make demo`, `test`, `stress`, `fuzz`, `bench` and `shapes` first install the Debian packages they lack.
# V=1 shows whole commands.
BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto

# The tools that go with CC, so that cross-compiling needs nothing else.
ifndef PKG_CONFIG
PKG_CONFIG := $(or $(shell command -v "$$($(CC) -dumpmachine)-pkg-config"),pkg-config)
endif
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
ifeq ($(origin AR),default)
AR = $(shell $(CC) -print-prog-name=ar)
endif

LUA_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags lua5.4)
LUA_LIBS ?= $(shell $(PKG_CONFIG) --libs lua5.4)
GLIB_CFLAGS ?= $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags glib-2.0))
GLIB_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs glib-2.0)
BUSTED ?= lua5.4 "$$(command -v busted)"
SECONDS ?= 5

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

VERSION := $(shell sed -n 's/^.define LSCHED_VERSION "\(.*\)"/\1/p' core/lsched.h)
SONAME = liblsched.so.0

PACKAGES = gcc binutils libc6-dev pkg-config libev-dev liblua5.4-dev lua5.4 libglib2.0-dev tzdata \
	libjansson-dev libsqlite3-dev libpq-dev libmicrohttpd-dev libcurl4-openssl-dev
fuzz: PACKAGES += clang libclang-rt-dev
test: PACKAGES += libcmocka-dev lua-busted lua-penlight lua-socket lua-cjson lua-filesystem \
	lua-luv lua-cqueues curl prometheus chromium nginx-light locales util-linux
bench: PACKAGES += lua-socket lua-cjson lua-luv lua-cqueues python3-apscheduler python3-sqlalchemy curl \
	$(if $(shell command -v javac),,default-jdk-headless)

FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -fPIC -fvisibility=hidden -fno-plt
LIBS = -lev -lm -ldl

# Before a command: prints a short line in its place, or nothing under make -s.
say = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,printf '  %-6s%s\n' $(1) $(or $(2),$@) && ))
COMPILE = $(call say,CC,$<)$(CC) $(FLAGS)
LINK = $(call say,LINK)$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS)
COMBINE = $(call say,LINK)$(CC) -fPIC $(CFLAGS) -r -nostdlib \
	$(if $(findstring clang,$(shell $(CC) --version)),,-flinker-output=nolto-rel)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
WALL_CLOCK := $(patsubst %,core/calendar/%.c,calendar_trigger cron_schedule wall_clock)
CORE := $(call objects,$(filter-out core/api/% core/calendar/% core/http/%,$(wildcard core/*/*.c)) $(WALL_CLOCK))
C_API := $(call objects,$(wildcard core/api/*.c))
CALENDAR := $(call objects,$(filter-out $(WALL_CLOCK),$(wildcard core/calendar/*.c)))
JSON := $(call objects,$(wildcard host/json/*.c))
COMMAND := $(call objects,$(wildcard host/command/*.c host/command/*/*.c)) $(JSON)
HOST := $(filter-out $(COMMAND),$(call objects,$(wildcard host/*/*.c host/api/queue/*.c)))
ANALYSIS := $(call objects,$(wildcard $(patsubst %,host/%/*.c,base bytecode copy analysis)) core/base/platform.c core/base/spinlock.c)

TESTS := $(patsubst spec/%.c,$(BUILD)/%,$(wildcard spec/core/*_test.c))
EMBED_TESTS := $(patsubst spec/%.c,$(BUILD)/%,$(wildcard spec/embed/*_test.c))
SPECS := $(sort $(dir $(wildcard spec/*/*_spec.lua)))
STRESS := $(patsubst spec/%.c,$(BUILD)/%,$(wildcard spec/stress/*.c))
FUZZERS := $(patsubst spec/%.c,$(BUILD)/%,$(wildcard spec/fuzz/*.c))
SUPPORT := $(patsubst spec/%.c,$(BUILD)/%.so,$(wildcard spec/support/*.c))

.PHONY: all programs clean install uninstall demo test stress bench run-demo run-test run-stress run-bench
.PHONY: shapes run-shapes fuzz run-fuzz install-optional dist
all: programs $(BUILD)/$(SONAME) $(BUILD)/liblsched.a
programs: $(BUILD)/sched $(BUILD)/lua/sched.so

$(BUILD)/obj/core/%.o: core/%.c
	@mkdir -p $(@D)
	$(COMPILE) -I. $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -I. -Icore -Ihost -I$(BUILD)/obj $(LUA_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.inc: %.lua
	@mkdir -p $(@D)
	$(call say,EMBED)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

# Before 5.4.3 there is no lua_closeslot. 5.4.5 changed lua_resetthread, and 5.4.6 changed it back.
$(HOST) $(COMMAND): | $(BUILD)/obj/lua-version
$(BUILD)/obj/lua-version:
	@mkdir -p $(@D)
	@echo LUA_RELEASE | $(CC) $(LUA_CFLAGS) $(CPPFLAGS) -include lua.h -E -P -x c - -o $@.new
	@found=$$(tail -n 1 $@.new | tr -d '" '); case $${found#Lua} in \
		5.4.[346789] | 5.4.??) mv $@.new $@ ;; \
		*) echo "sched needs Lua 5.4.3 or a later 5.4 other than 5.4.5, and lua.h is from $${found#Lua}." \
			"Point LUA_CFLAGS and LUA_LIBS at another." >&2; exit 1 ;; \
	esac

$(BUILD)/obj/host/command/check.o: $(BUILD)/obj/lua/sched/report.inc

$(BUILD)/sched: $(COMMAND) $(HOST) $(CORE)
	$(LINK) $^ $(LUA_LIBS) $(LIBS) -o $@

# The interpreter supplies Lua. nodelete keeps the code mapped for a worker that outlives lua_close.
$(BUILD)/lua/sched.so: $(HOST) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete,-Bsymbolic $^ $(LIBS) -o $@

$(BUILD)/$(SONAME): $(HOST) $(CORE) $(C_API)
	$(LINK) -shared -Wl,-soname,$(SONAME),-z,nodelete,-Bsymbolic $^ $(LUA_LIBS) $(LIBS) -o $@

# Two objects whose private names are local, so that a program with only C tasks needs no Lua.
# The host's has a private copy of the core, whose inner parts it uses.
$(BUILD)/obj/lsched.o: $(CORE) $(C_API)
$(BUILD)/obj/lsched_lua.o: $(HOST) $(CORE)
$(BUILD)/obj/lsched_lua.o: EXPORTS = --wildcard -G 'lsched_lua_*' -G 'lsched_script_*' -G luaopen_sched
$(BUILD)/obj/lsched.o $(BUILD)/obj/lsched_lua.o:
	$(COMBINE) $^ -o $@
	$(call say,HIDE)$(OBJCOPY) --localize-hidden $(EXPORTS) $@
$(BUILD)/liblsched.a: $(BUILD)/obj/lsched.o $(BUILD)/obj/lsched_lua.o
	$(call say,AR)rm -f $@ && $(AR) rcs $@ $^

# Loaded on first use, so that nothing else needs GLib.
OPTIONAL_MODULES += $(if $(GLIB_LIBS),sched_calendar.so)
programs: $(OPTIONAL_MODULES:%=$(BUILD)/lua/%)
$(CALENDAR): FLAGS += $(GLIB_CFLAGS)
$(BUILD)/lua/sched_calendar.so: $(CALENDAR)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete $^ $(GLIB_LIBS) -o $@

CALENDAR_PROGRAMS := $(filter $(BUILD)/core/calendar_%,$(TESTS)) $(BUILD)/bench/cron_next
$(CALENDAR_PROGRAMS): $(CALENDAR)
$(CALENDAR_PROGRAMS): LIBS += $(GLIB_LIBS)

$(FUZZERS): $(BUILD)/%: spec/%.c core/base/duration.c $(filter-out $(WALL_CLOCK),$(wildcard core/calendar/* spec/fuzz/*.h))
	@mkdir -p $(@D)
	clang $(FLAGS) -I. -Icore $(GLIB_CFLAGS) -O1 -g -fno-sanitize-recover=all \
		-fsanitize=fuzzer,address,undefined $(filter %.c,$^) $(GLIB_LIBS) -o $@

$(BUILD)/obj/spec/support/%.o: FLAGS += -fvisibility=default
$(SUPPORT): $(BUILD)/%.so: $(BUILD)/obj/spec/%.o $(ANALYSIS)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-Bsymbolic $^ -lm -o $@

# The tests share these, or each would optimise the whole library again as it is linked.
$(BUILD)/obj/whole_core.o: $(CORE)
$(BUILD)/obj/whole_host.o: $(HOST) $(CORE)
$(BUILD)/obj/whole_core.o $(BUILD)/obj/whole_host.o:
	$(COMBINE) $^ -o $@

BENCHES := $(addprefix $(BUILD)/bench/,c_api c_shapes cron_next)
$(BENCHES): $(CORE)
$(TESTS) $(STRESS): $(BUILD)/obj/whole_core.o
$(TESTS): LIBS += -lcmocka
$(TESTS) $(STRESS) $(BENCHES): $(BUILD)/%: $(BUILD)/obj/spec/%.o
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

$(EMBED_TESTS): $(BUILD)/%: $(BUILD)/obj/spec/%.o $(BUILD)/obj/whole_host.o
	@mkdir -p $(@D)
	$(LINK) $^ $(LUA_LIBS) $(LIBS) -lcmocka -o $@

include $(wildcard */*/rules.mk */*/*/rules.mk)

# A second make, so that even under -j nothing is compiled before the packages are there.
demo test stress bench shapes fuzz:
	@sh .ci/install-packages $(PACKAGES)
	@$(MAKE) --no-print-directory run-$@

run-test run-stress: export SCHED = $(abspath $(BUILD))/sched
run-test run-stress: export LUA_CPATH = $(abspath $(BUILD))/lua/?.so;$(abspath $(BUILD))/support/?.so;;

run-demo: programs
	$(BUILD)/sched docs/examples/demo.lua

# ARGS are busted's. The C tests are mostly quick, so they come last.
run-test: export BUSTED := $(BUSTED) $(filter-out spec/%,$(ARGS))
run-test: programs $(TESTS) $(EMBED_TESTS) $(FAULT_TESTS) $(SUPPORT)
	@sh spec/run $(FAULT_TESTS) $(or $(filter spec/%,$(ARGS)),$(SPECS)) $(EMBED_TESTS) $(TESTS)

run-stress: programs $(STRESS)
	@AT_ONCE=0 sh spec/run $(STRESS:%="% $(SECONDS)") \
		$(patsubst %,"$(BUILD)/sched % $(SECONDS)",$(wildcard spec/stress/*.lua))

# Each line of a .seeds file is a first input. What a fuzzer learns is kept for its next run.
run-fuzz: $(FUZZERS:=.run)
$(BUILD)/fuzz/%.run: $(BUILD)/fuzz/%
	@mkdir -p $<.corpus && split -l 1 spec/fuzz/$*.seeds $<.corpus/seed-
	@$< -max_total_time=$(SECONDS) -max_len=256 -timeout=60 -artifact_prefix=$<- $<.corpus \
		2>$<.log || { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

run-bench: programs $(BUILD)/bench/c_api $(BUILD)/bench/cron_next
	lua5.4 spec/bench/run.lua $(ARGS)

run-shapes: programs $(BUILD)/bench/c_shapes
	$(BUILD)/bench/c_shapes
	$(BUILD)/bench/embed_shapes
	$(BUILD)/sched spec/bench/shapes.lua
	LUA_CPATH='$(BUILD)/lua/?.so;;' lua5.4 spec/bench/shapes.lua

# Each entry is FILE:VARIABLE:PATH, which keeps spaces in the folders out of the list.
PROGRAMS = $(BUILD)/sched:BINDIR:sched $(BUILD)/$(SONAME):LIBDIR:$(SONAME) \
	$(BUILD)/lua/sched.so:LIBDIR:lua/5.4/sched.so \
	$(foreach module,$(OPTIONAL_MODULES),$(BUILD)/lua/$(module):LIBDIR:lua/5.4/$(module))
DATA = $(BUILD)/liblsched.a:LIBDIR:liblsched.a $(BUILD)/lsched.pc:LIBDIR:pkgconfig/lsched.pc \
	core/lsched.h:INCLUDEDIR:lsched.h host/lsched_lua.h:INCLUDEDIR:lsched_lua.h \
	lua/sched/socket.lua:DATADIR:sched/luals/sched/socket.lua \
	lua/sched/types.lua:DATADIR:sched/luals/sched.lua docs/sched.1:DATADIR:man/man1/sched.1
part = $(word $(1),$(subst :, ,$(2)))
target = "$(DESTDIR)$($(call part,2,$(1)))/$(call part,3,$(1))"
copy = $(foreach entry,$(2),install -D -m $(1) $(call part,1,$(entry)) $(call target,$(entry)) &&) true

install: all
	sed 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' \
		host/lsched.pc.in > $(BUILD)/lsched.pc
	$(call copy,755,$(PROGRAMS))
	$(call copy,644,$(DATA))
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/liblsched.so"

uninstall:
	rm -f $(foreach entry,$(PROGRAMS) $(DATA),$(call target,$(entry))) "$(DESTDIR)$(LIBDIR)/liblsched.so"

# For the rockspec: the modules that are built only where their libraries exist.
install-optional:
	for module in $(wildcard $(BUILD)/lua/sched_*.so); do \
		install -D -t "$(or $(LIBDIR),$(error set LIBDIR))" $$module || exit; \
	done

# From the last commit. The versioned rockspec fetches the archive from DIST_URL, and the dev one
# clones GIT_URL. The source rock holds the archive, so it needs neither.
DIST = $(abspath $(BUILD))/dist
DIST_URL ?= file://$(DIST)
GIT_URL ?= git+file://$(CURDIR)
RELEASE = lua-sched-$(VERSION)
dist:
	rm -rf "$(DIST)" && mkdir -p "$(DIST)"
	git archive --prefix=$(RELEASE)/ -o "$(DIST)/$(RELEASE).tar.gz" HEAD
	sed '/^-- LuaRocks/d; s|^source = .*|source = { url = "$(GIT_URL)" }|' rockspec/lua-sched-dev-1.rockspec \
		> "$(DIST)/lua-sched-dev-1.rockspec"
	cd "$(DIST)" && sed 's|"dev-1"|"$(VERSION)-1"|; s|^source = .*|source = { url = "$(DIST_URL)/$(RELEASE).tar.gz" }|' \
		lua-sched-dev-1.rockspec > $(RELEASE)-1.rockspec
	cd "$(DIST)" && zip -q $(RELEASE)-1.src.rock $(RELEASE)-1.rockspec $(RELEASE).tar.gz

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
