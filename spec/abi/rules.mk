# 0.2.0/ has that release's headers, unchanged. Only today.c sees the present ones.
EMBED_TESTS += $(BUILD)/abi/abi_test

$(BUILD)/abi/abi_test: $(call objects,$(wildcard spec/abi/*.c)) $(BUILD)/$(SONAME)
	@mkdir -p $(@D)
	$(LINK) $^ -Wl,-rpath,'$$ORIGIN/..' $(LUA_LIBS) $(LIBS) -lcmocka -o $@
