# The programs that use these calls. They find the optional modules along their rpath.
FAULT_TESTS += $(BUILD)/faults/api_test
C_API_PROGRAMS := $(filter $(BUILD)/core/api_%,$(TESTS)) $(BUILD)/faults/api_test $(BUILD)/bench/c_shapes
$(C_API_PROGRAMS): $(C_API)
$(C_API_PROGRAMS): private LIBS += -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lua'
