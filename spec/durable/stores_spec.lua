-- One set of promises, kept by each store.
local stores = require "spec.durable.stores"

local EVERYWHERE <const> = {
  "storing", "data", "handling", "recurring", "failing", "keys", "ordering", "outcomes", "schema", "command", "manual",
}

for _, setting in ipairs {
  { "sqlite", parts = { "sqlite" } },
  { "postgres", parts = { "postgres", "connecting" } },
  { "pgbouncer", parts = {}, tag = " #slow" },
} do
  local kind = setting[1]
  describe("a queue on " .. kind .. (setting.tag or ""), function()
    local store
    lazy_setup(function() store = stores[kind]() end)
    lazy_teardown(function() store.close() end)
    local scripts = require "spec.durable.scripts"(function() return store end)

    for _, parts in ipairs { EVERYWHERE, setting.parts } do
      for _, part in ipairs(parts) do
        describe("(" .. part .. ")", function()
          local promises = assert(loadfile(("spec/durable/promises/%s.lua"):format(part), "t", _ENV))
          promises(scripts, kind == "sqlite" and kind or "postgres")
        end)
      end
    end
  end)
end

for _, kind in ipairs { "sqlite", "postgres" } do
  it("three hosts on " .. kind .. " keep to the model through kills and cuts #slow", function()
    local output = stores.output_of(('"$SCHED" spec/durable/model.lua %s 4 19'):format(kind))
    assert.matches("%d+ jobs in %d+ runs and 21 batches", output)
  end)
end
