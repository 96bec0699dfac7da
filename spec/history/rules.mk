FAULT_TESTS += $(BUILD)/faults/history_test
