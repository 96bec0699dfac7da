$(BUILD)/obj/host/api/socket.o: $(BUILD)/obj/lua/sched/socket.inc
