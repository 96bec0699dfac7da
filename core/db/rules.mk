# The drivers and JSON: each is loaded on first use, and built only where its library is.
library_flags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(1)))
SQLITE_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs sqlite3)
LIBPQ_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs libpq)
JANSSON_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs jansson)

DURABLE_MODULES := $(if $(SQLITE_LIBS),sched_sqlite.so) $(if $(LIBPQ_LIBS),sched_postgres.so) \
	$(if $(JANSSON_LIBS),sched_json.so)
OPTIONAL_MODULES += $(DURABLE_MODULES)
programs: $(DURABLE_MODULES:%=$(BUILD)/lua/%)

$(BUILD)/obj/core/db/drivers/sqlite.o $(BUILD)/obj/core/db/drivers/sqlite_rows.o: \
	FLAGS += $(call library_flags,sqlite3)
$(call objects,$(wildcard core/db/drivers/postgres*.c)): FLAGS += $(call library_flags,libpq)
$(BUILD)/obj/host/api/queue/json/module.o $(JSON): FLAGS += $(call library_flags,jansson)

$(BUILD)/lua/sched_sqlite.so: $(call objects,$(wildcard core/db/drivers/sqlite*.c))
$(BUILD)/lua/sched_sqlite.so: MODULE_LIBS = $(SQLITE_LIBS)
$(BUILD)/lua/sched_postgres.so: $(call objects,$(wildcard core/db/drivers/postgres*.c))
$(BUILD)/lua/sched_postgres.so: MODULE_LIBS = $(LIBPQ_LIBS)
$(BUILD)/lua/sched_json.so: $(call objects,host/api/queue/json/module.c host/base/excerpt.c) $(JSON)
$(BUILD)/lua/sched_json.so: MODULE_LIBS = $(JANSSON_LIBS)
$(DURABLE_MODULES:%=$(BUILD)/lua/%):
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete $^ $(MODULE_LIBS) -o $@

$(BUILD)/obj/host/command/queue.o: $(BUILD)/obj/lua/sched/queue_command.inc

run-bench: $(BUILD)/bench/durable_sql
$(BUILD)/obj/spec/bench/durable_sql.o: FLAGS += $(call library_flags,sqlite3 libpq)
$(BUILD)/bench/durable_sql: $(BUILD)/obj/spec/bench/durable_sql.o
	@mkdir -p $(@D)
	$(LINK) $^ $(SQLITE_LIBS) $(LIBPQ_LIBS) -o $@

test stress bench: PACKAGES += postgresql sqlite3
test: PACKAGES += pgbouncer strace
