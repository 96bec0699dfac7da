# The command's status reports. The HTTP server is loaded only for --listen.
HTTP_CFLAGS ?= $(shell $(PKG_CONFIG) --silence-errors --cflags libmicrohttpd)
HTTP_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs libmicrohttpd)

$(BUILD)/sched: LIBS += -ljansson

$(BUILD)/obj/host/command/status/page/%.inc: host/command/status/page/%
	@mkdir -p $(@D)
	$(call say,EMBED)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
$(BUILD)/obj/host/command/status/routes.o: $(patsubst %,$(BUILD)/obj/%.inc,$(wildcard host/command/status/page/*))
$(BUILD)/obj/host/command/control.o: $(BUILD)/obj/lua/sched/status.inc
$(BUILD)/obj/host/command/layout.o: $(BUILD)/obj/lua/sched/layout.inc

OPTIONAL_MODULES += $(if $(HTTP_LIBS),sched_http.so)
programs: $(if $(HTTP_LIBS),$(BUILD)/lua/sched_http.so)
$(BUILD)/obj/host/command/status/http/module.o: FLAGS += $(HTTP_CFLAGS)
$(BUILD)/lua/sched_http.so: $(BUILD)/obj/host/command/status/http/module.o
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete $^ $(HTTP_LIBS) -o $@
