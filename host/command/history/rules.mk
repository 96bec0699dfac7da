$(BUILD)/obj/host/command/history/history_command.o: $(BUILD)/obj/lua/sched/history.inc
