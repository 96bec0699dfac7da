# Tests in which allocations, descriptors and threads fail. They link the ordinary objects.
FAULT_TESTS += $(BUILD)/faults/core_test $(BUILD)/faults/host_test

FAULT_WRAPS = malloc calloc realloc aligned_alloc strdup eventfd pipe2 pthread_create

$(BUILD)/obj/spec/faults/arena.o: host/base/arena.c
	@mkdir -p $(@D)
	$(COMPILE) -I. $(LUA_CFLAGS) -DARENA_BYPASS $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/faults/host_test: $(filter-out %/arena.o,$(HOST)) $(BUILD)/obj/spec/faults/arena.o
$(BUILD)/faults/host_test: $(BUILD)/obj/spec/faults/host_trial.o
$(BUILD)/faults/host_test: FAULT_WRAPS += luaL_newstate lua_newstate lua_setwarnf luaL_openlibs
$(BUILD)/faults/host_test: FAULT_LIBS = $(LUA_LIBS)

# The test finds this copy of the HTTP module beside itself, and lends it the wrappers.
$(BUILD)/obj/spec/faults/inject.o: FLAGS += -fvisibility=default
$(BUILD)/faults/host_test: FAULT_LIBS += -rdynamic
$(BUILD)/faults/host_test: | $(BUILD)/faults/sched_curl.so
$(BUILD)/faults/sched_curl.so: $(HTTP_CLIENT)
	@mkdir -p $(@D)
	$(LINK) -shared $(FAULT_WRAPS:%=-Wl,--wrap=%) $^ $(CURL_LIBS) $(LIBS) -o $@

$(BUILD)/faults/%_test: $(BUILD)/obj/spec/faults/%_test.o $(BUILD)/obj/spec/faults/inject.o $(CORE)
	@mkdir -p $(@D)
	$(LINK) $(FAULT_WRAPS:%=-Wl,--wrap=%) $^ $(FAULT_LIBS) $(LIBS) -lcmocka -o $@

.SECONDARY: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard spec/faults/*.c))
