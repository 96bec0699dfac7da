# The command's status reports. The HTTP server is loaded only for --listen.
HTTP_CFLAGS ?= $(shell $(PKG_CONFIG) --silence-errors --cflags libmicrohttpd)
HTTP_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs libmicrohttpd)

$(BUILD)/sched: LIBS += -ljansson

# A row of page_files.c's table for each file of the page.
$(BUILD)/obj/host/command/status/page.inc: $(wildcard host/command/status/page/*)
	@mkdir -p $(@D)
	for file in $^; do echo "{\"/page/$${file##*/}\", (const unsigned char[]){"; \
		od -An -v -tu1 $$file | sed 's/[0-9][0-9]*/&,/g'; echo "0}},"; done > $@
$(BUILD)/obj/host/command/status/page_files.o: $(BUILD)/obj/host/command/status/page.inc
$(BUILD)/obj/host/command/control.o: $(BUILD)/obj/lua/sched/status.inc
$(BUILD)/obj/host/command/layout.o: $(BUILD)/obj/lua/sched/layout.inc

OPTIONAL_MODULES += $(if $(HTTP_LIBS),sched_status.so)
programs: $(if $(HTTP_LIBS),$(BUILD)/lua/sched_status.so)
$(BUILD)/obj/host/command/status/http/module.o: FLAGS += $(HTTP_CFLAGS)
$(BUILD)/lua/sched_status.so: $(BUILD)/obj/host/command/status/http/module.o
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete $^ $(HTTP_LIBS) -o $@
