# server_spec.lua runs the manual's example.
run-test: $(BUILD)/embed/server
$(BUILD)/embed/server: $(BUILD)/obj/docs/examples/embedding/server.o $(BUILD)/obj/whole_host.o
	@mkdir -p $(@D)
	$(LINK) $^ $(LUA_LIBS) $(LIBS) -o $@

run-shapes: $(BUILD)/bench/embed_shapes
$(BUILD)/bench/embed_shapes: $(BUILD)/obj/spec/bench/embed_shapes.o $(HOST) $(CORE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LUA_LIBS) $(LIBS) -o $@
