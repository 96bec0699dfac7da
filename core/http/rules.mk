# sched.http is loaded on first use, and built only where libcurl is.
CURL_LIBS ?= $(shell $(PKG_CONFIG) --silence-errors --libs 'libcurl >= 7.87')

# It has its own copy of the calls that post work to the I/O thread.
HTTP_CLIENT := $(call objects,$(wildcard core/http/*.c) core/io/io.c \
	$(patsubst %,core/base/%.c,platform service_thread wakeup_fd))

OPTIONAL_MODULES += $(if $(CURL_LIBS),sched_curl.so)
programs: $(if $(CURL_LIBS),$(BUILD)/lua/sched_curl.so)
$(BUILD)/obj/core/http/%.o: FLAGS += $(call library_flags,libcurl)
$(BUILD)/lua/sched_curl.so: $(HTTP_CLIENT)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete $^ $(CURL_LIBS) $(LIBS) -o $@

test: PACKAGES += lua-sec openssl

run-bench: $(BUILD)/bench/http_peer
$(BUILD)/obj/spec/bench/http_peer.o: FLAGS += $(call library_flags,libcurl)
$(BUILD)/bench/http_peer: $(BUILD)/obj/spec/bench/http_peer.o
	@mkdir -p $(@D)
	$(LINK) $^ $(CURL_LIBS) $(LIBS) -o $@
