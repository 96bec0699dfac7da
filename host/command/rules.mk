$(BUILD)/obj/host/command/crontab.o: $(patsubst %,$(BUILD)/obj/lua/sched/%.inc,crontab crontab_command crontab_owners)
