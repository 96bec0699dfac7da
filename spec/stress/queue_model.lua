-- The model test of the durable queue, on each store, with a new seed.
--   build/sched spec/stress/queue_model.lua SECONDS
local rounds, seed = 2 * (math.tointeger(tonumber(arg[1])) or 5), os.time()
for _, kind in ipairs { "sqlite", "postgres" } do
  assert(os.execute(("%s spec/durable/model.lua %s %d %d"):format(arg[-1], kind, rounds, seed)))
end
