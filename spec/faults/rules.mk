# Tests in which allocations, descriptors and threads fail. They link the ordinary objects.
FAULT_TESTS += $(BUILD)/faults/core_test $(BUILD)/faults/host_test

FAULT_WRAPS = malloc calloc realloc aligned_alloc eventfd pipe2 pthread_create

$(BUILD)/faults/host_test: $(HOST)
$(BUILD)/faults/host_test: FAULT_WRAPS += luaL_newstate luaL_openlibs
$(BUILD)/faults/host_test: FAULT_LIBS = $(LUA_LIBS)

$(BUILD)/faults/%_test: $(BUILD)/obj/spec/faults/%_test.o $(BUILD)/obj/spec/faults/inject.o $(CORE)
	@mkdir -p $(@D)
	$(LINK) $(FAULT_WRAPS:%=-Wl,--wrap=%) $^ $(FAULT_LIBS) $(LIBS) -lcmocka -o $@

.SECONDARY: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard spec/faults/*.c))
